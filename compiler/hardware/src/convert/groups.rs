//! Work-item functions, barriers, and each work-item's place among those in flight.

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_ir::Query;
use gatecl_netlist::Op;

use super::{Converter, size_of};
use crate::bits::{bits_for, index_bits};
use crate::graph::{Graph, Id, Item, Kind, Setting};
use crate::objects::Storage;
use crate::shape::Shape;

pub fn slot(graph: &mut Graph, shape: &Shape) -> Id {
    match shape.slots {
        1 => graph.constant(1, 0),
        slots => graph.add(Kind::Item(Item::Slot), slots.ilog2(), &[]),
    }
}

/// The index in a memory that the groups in flight share out between them.
///
/// The slot's bits go at the top, in reverse. A launch whose groups need more than their share
/// uses fewer slots, whose high bits are then zero, so the same wiring serves every size.
pub fn in_slot(graph: &mut Graph, shape: &Shape, index: Id) -> Id {
    let (slot, width) = (slot(graph, shape), graph.width(index));
    let bits: Vec<Id> =
        (0..graph.width(slot).min(width)).rev().map(|bit| graph.slice(slot, bit, 1)).collect();
    let reversed = graph.concat(&bits);
    let share = graph.shifted_left(reversed, width - bits.len() as u32, width);
    graph.or(index, share)
}

/// Which copy of `private` memory the work-item has.
pub fn ticket(graph: &mut Graph, shape: &Shape) -> Id {
    if shape.tickets <= 1 {
        graph.constant(1, 0)
    } else if shape.has_barriers() {
        let rank = graph.add(Kind::Item(Item::Rank), shape.tickets.ilog2(), &[]);
        in_slot(graph, shape, rank)
    } else {
        graph.add(Kind::Item(Item::Ticket), shape.tickets.ilog2(), &[])
    }
}

impl Converter<'_> {
    pub fn query(&mut self, query: Query, dimension: u8) -> Id {
        let required = self.subject.shape.required_group.map(|sizes| sizes[usize::from(dimension)]);
        let graph = &mut self.graph;
        let mut setting = |setting, bits| {
            let register = graph.add(Kind::Setting(setting), 32, &[]);
            graph.resize(register, bits)
        };
        let node = match (query, required) {
            (Query::GlobalSize, _) => setting(Setting::GlobalSize(dimension), 32),
            (Query::NumGroups, _) => setting(Setting::NumGroups(dimension), 32),
            (Query::GlobalOffset, _) => setting(Setting::GlobalOffset(dimension), 32),
            (Query::WorkDim, _) => setting(Setting::WorkDim, 2),
            (Query::LocalSize, None) => setting(Setting::LocalSize(dimension), bits_for(LARGEST_GROUP)),
            (Query::LocalSize, Some(size)) => graph.constant(32, size.into()),
            (Query::LocalId, Some(1)) => graph.constant(1, 0),
            (Query::LocalId, _) => {
                let bits = index_bits(required.unwrap_or(LARGEST_GROUP));
                graph.add(Kind::Item(Item::LocalId(dimension)), bits, &[])
            }
            (Query::GlobalId, _) => graph.add(Kind::Item(Item::GlobalId(dimension)), 32, &[]),
            (Query::GroupId, _) => graph.add(Kind::Item(Item::GroupId(dimension)), 32, &[]),
        };
        self.graph.resize(node, 64)
    }

    fn items_in_group(&mut self) -> Id {
        let sizes = [0, 1, 2].map(|dimension| self.query(Query::LocalSize, dimension));
        let product = sizes.into_iter().reduce(|a, b| self.graph.binary(Op::Mul { signed: false }, a, b));
        self.graph.resize(product.expect("three sizes"), bits_for(LARGEST_GROUP))
    }

    pub fn barrier(&mut self, active: Id) -> Option<Id> {
        let shape = &self.subject.shape;
        shape.has_barriers().then(|| {
            let args = [active, slot(&mut self.graph, shape), self.items_in_group()];
            self.graph.add(Kind::Barrier, 0, &args)
        })
    }

    /// The slots that this launch can use, less one: each needs its share of every shared memory.
    fn slot_mask(&mut self, items: Id) -> Id {
        let (shape, objects) = (&self.subject.shape, &self.subject.objects);
        let mut needs = Vec::from_iter(shape.has_barriers().then_some((items, shape.capacity)));
        for (id, object) in objects.iter().enumerate().filter(|it| it.1.storage == Storage::LocalArgument) {
            needs.push((size_of(&mut self.graph, objects, id), object.size));
        }
        let graph = &mut self.graph;
        let halvings = (1..=index_bits(shape.slots)).map(|halvings| {
            let possible = graph.constant(1, (shape.slots > 1).into());
            needs.iter().fold(possible, |all, &(need, room)| {
                let fits = graph.below(need, u128::from(room >> halvings) + 1);
                graph.and(all, fits)
            })
        });
        let bits: Vec<Id> = halvings.collect();
        graph.concat(&bits)
    }

    pub fn retire(&mut self) {
        let shape = &self.subject.shape;
        let none = self.graph.constant(1, 0);
        let items = if shape.grouped { self.items_in_group() } else { none };
        let ticket = if shape.hands_out_tickets() { ticket(&mut self.graph, shape) } else { none };
        let args = [slot(&mut self.graph, shape), ticket, items, self.slot_mask(items)];
        self.graph.add(Kind::Retire, 0, &args);
    }
}

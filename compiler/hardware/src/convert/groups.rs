//! Work-item functions, barriers, and a work-item's end.

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_ir::Query;
use gatecl_netlist::Op;

use super::Converter;
use crate::bits::{bits_for, index_bits};
use crate::graph::{Choices, Item, Kind, NodeId, Setting, Storage};

impl Converter<'_> {
    pub fn query(&mut self, query: Query, dimension: u8) -> NodeId {
        let graph = &mut self.graph;
        let required = graph.header.required_group.map(|sizes| sizes[usize::from(dimension)]);
        let mut setting = |setting, bits| {
            let register = graph.setting(setting);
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
                graph.add(Kind::Item(Item::LocalId(dimension)), index_bits(required.unwrap_or(LARGEST_GROUP)))
            }
            (Query::GlobalId, _) => graph.add(Kind::Item(Item::GlobalId(dimension)), 32),
            (Query::GroupId, _) => graph.add(Kind::Item(Item::GroupId(dimension)), 32),
        };
        self.graph.resize(node, 64)
    }

    /// In tokens.
    fn group_size(&mut self) -> NodeId {
        let Choices { columns, rows, .. } = self.graph.choices;
        let sizes = [(0, columns), (1, rows), (2, 1)].map(|(dimension, lanes)| {
            let size = self.query(Query::LocalSize, dimension);
            if lanes == 1 || self.graph.header.task {
                return size;
            }
            let rounded_up = self.graph.plus(size, (lanes - 1).into());
            self.graph.with_constant(Op::Div { signed: false }, rounded_up, lanes.into())
        });
        let product = sizes.into_iter().reduce(|a, b| self.graph.binary(Op::Mul { signed: false }, a, b));
        self.graph.resize(product.expect("three sizes"), bits_for(LARGEST_GROUP))
    }

    pub fn barrier(&mut self, active: NodeId) -> Option<NodeId> {
        self.graph.choices.has_barriers().then(|| {
            let barrier = Kind::Barrier { active, slot: self.graph.slot(), group_size: self.group_size() };
            self.graph.add(barrier, 0)
        })
    }

    /// The slots that this launch can use, less one: each needs its share of every shared memory.
    fn slot_mask(&mut self, group_size: NodeId) -> NodeId {
        let graph = &mut self.graph;
        let slots = graph.choices.slots;
        let mut needs = Vec::from_iter(
            graph.choices.has_barriers().then_some((group_size, graph.choices.barrier_capacity)),
        );
        for object in graph.objects.keys() {
            if graph[object].storage == Storage::LocalArgument {
                needs.push((graph.size_of(object), graph[object].size));
            }
        }
        let halvings = (1..=index_bits(slots)).map(|halvings| {
            let possible = graph.constant(1, (slots > 1).into());
            needs.iter().fold(possible, |all, &(need, capacity)| {
                let fits = graph.below(need, u128::from(capacity >> halvings) + 1);
                graph.and(all, fits)
            })
        });
        let bits: Vec<NodeId> = halvings.collect();
        graph.concat(&bits)
    }

    pub fn retire(&mut self) {
        let none = self.graph.constant(1, 0);
        let group_size = if self.graph.header.grouped { self.group_size() } else { none };
        let ticket = if self.graph.choices.hands_out_tickets() { self.graph.ticket() } else { none };
        let retire = Kind::Retire {
            slot: self.graph.slot(),
            ticket,
            group_size,
            slot_mask: self.slot_mask(group_size),
        };
        self.graph.add(retire, 0);
    }
}

//! Walks the range: groups go to the lanes in turn, and each lane walks its group's work-items.

use std::collections::BTreeMap;

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_netlist::{Queue, Signal, named};

use super::controller::Activity;
use super::{Context, Tokens};
use crate::bits::{bits_for, index_bits};
use crate::graph::{Id, Item, Kind, Setting, TOP};
use crate::units::parts::{Arbiter, addressed, counter, flag, level, select};

/// Where groups do not matter, a lane gets this much of a row at a time: enough for whole bursts,
/// and little enough that a short range still reaches every lane.
const PIECE_OF_ROW: u32 = 64;
const SIZE_BITS: u32 = LARGEST_GROUP.ilog2() + 1;

impl<'c> Context<'_, 'c> {
    fn group_size(&self, dimension: u8) -> Signal<'c> {
        let shape = &self.flow.subject.shape;
        let fixed = if shape.row_by_row { Some([PIECE_OF_ROW, 1, 1]) } else { shape.required_group };
        match fixed {
            Some(sizes) => self.circuit.constant(SIZE_BITS, sizes[usize::from(dimension)].into()),
            None => self.settings[&Setting::LocalSize(dimension)].resize(SIZE_BITS),
        }
    }
}

/// For each lane, a queue of groups: the last local id of a row, then for each dimension the
/// global id of the first work-item and the group's id.
pub fn walk_groups<'c>(
    context: &Context<'_, 'c>,
    prepared: Signal<'c>,
    activity: &mut Activity<'c>,
) -> Vec<Queue<'c>> {
    let (circuit, clear) = (context.circuit, context.env.clear);
    let _inside = circuit.instance("group_dispatcher", "group_dispatcher");
    let step = circuit.wire(1).named("step");
    let (mut carry, mut entry) = (step, Vec::new());
    for dimension in 0..3 {
        let (stride, size) =
            (context.group_size(dimension).resize(32), context.settings[&Setting::GlobalSize(dimension)]);
        let offset = context.settings[&Setting::GlobalOffset(dimension)];
        let [left, first] =
            ["left", "first_id"].map(|name| circuit.wire(32).named(&format!("{name}{dimension}")));
        let is_last = !stride.below(left);
        let restart = is_last | clear;
        left.latch(restart.mux(size, left - stride), carry | clear, circuit.bit(false));
        first.latch(restart.mux(offset, first + stride), carry | clear, circuit.bit(false));
        if dimension == 0 {
            entry.push(is_last.mux(left, stride).resize(SIZE_BITS).plus(u128::MAX).named("last_in_row"));
        }
        entry.extend([
            first,
            counter(32, carry, clear | carry & is_last).named(&format!("group_id{dimension}")),
        ]);
        carry = carry & is_last;
    }
    let walked = flag(carry, clear).named("walked");
    activity.ended.push(walked);

    let pushes: Vec<_> = (0..context.flow.subject.shape.lanes).map(|_| circuit.wire(1)).collect();
    let queue = |(lane, &push)| circuit.fifo(&format!("groups{lane}"), 2, push, &entry, clear);
    let queues: Vec<Queue> = pushes.iter().enumerate().map(queue).collect();
    let turn =
        Arbiter::new(&queues.iter().map(|queue| !queue.full).collect::<Vec<_>>(), prepared & !walked, clear);
    pushes.iter().zip(&turn.grants).for_each(|(push, &grant)| push.drive(grant));
    step.drive(turn.granted);
    queues
}

/// The start and the end of one lane.
pub struct Dispatcher<'c> {
    /// Wires for the work-item that ends: that one does, its slot and its ticket.
    retires: Signal<'c>,
    returned: [Signal<'c>; 2],
    retire: Id,
}

impl<'c> Dispatcher<'c> {
    pub fn new(
        context: &Context<'_, 'c>,
        groups: Queue<'c>,
        activity: &mut Activity<'c>,
    ) -> (Self, Tokens<'c>) {
        let (circuit, clear, flow) = (context.circuit, context.env.clear, context.flow);
        let _inside = circuit.instance("dispatcher", "dispatcher");
        let shape = &flow.subject.shape;
        let retire = flow.members_of_kind(TOP, Kind::Retire).next().expect("a kernel ends");
        let [issue, retires] = [(); 2].map(|()| circuit.wire(1));
        let returned = [0, 1].map(|at| circuit.wire(flow.graph.width(flow.graph[retire].args[at])));

        let (mut carry, mut local) = (issue, Vec::new());
        for dimension in 0..3 {
            let last =
                if dimension == 0 { groups.head[0] } else { context.group_size(dimension).plus(u128::MAX) };
            if shape.row_by_row && dimension > 0 {
                local.push(circuit.bit(false));
                continue;
            }
            let wraps = circuit.wire(1);
            local.push(counter(SIZE_BITS, carry, clear | wraps).named(&format!("local_id{dimension}")));
            wraps.drive(carry & local[usize::from(dimension)].equals(last));
            carry = wraps;
        }
        groups.pop.drive(carry);
        let rank = counter(SIZE_BITS, issue, clear | groups.pop);

        let mut may_issue = groups.not_empty;
        let slot = circuit.wire(index_bits(shape.slots));
        let uniform = |at: usize| context.operand(retire, at, &BTreeMap::new());
        slot.latch(slot.plus(1) & uniform(3), groups.pop, clear);
        if shape.grouped {
            let opens = rank.is(0);
            let count = shape.slots as usize;
            let events =
                addressed(issue & opens, slot, count).into_iter().zip(addressed(retires, returned[0], count));
            let is_free = events.map(|(opened, one_ends)| {
                let left = circuit.wire(bits_for(LARGEST_GROUP));
                left.latch(opened.mux(uniform(2), left.plus(u128::MAX)), opened | one_ends, clear).is(0)
            });
            may_issue = may_issue & (!opens | select(slot, &is_free.collect::<Vec<_>>()));
        }
        let mut ticket = returned[1].like(0);
        if shape.hands_out_tickets() {
            let used_up = circuit.wire(1);
            let unused = counter(bits_for(shape.tickets), issue & !used_up, clear);
            used_up.drive(unused.is(shape.tickets.into()));
            let back = circuit.fifo("tickets", shape.tickets.max(2), retires, &[returned[1]], clear);
            back.pop.drive(issue & used_up);
            ticket = used_up.mux(back.head[0], unused.resize(ticket.width()));
            may_issue = may_issue & (!used_up | back.not_empty);
        }

        let wanted = &context.schedule.bodies[TOP].inputs;
        let value = |&id: &Id| {
            let Kind::Item(item) = flow.graph[id].kind else {
                unreachable!("only items come before the first stage")
            };
            let whole = match item {
                Item::GlobalId(it) => {
                    groups.head[1 + 2 * usize::from(it)] + local[usize::from(it)].resize(32)
                }
                Item::GroupId(it) => groups.head[2 + 2 * usize::from(it)],
                Item::LocalId(it) => local[usize::from(it)],
                Item::Rank => rank,
                Item::Slot => slot,
                Item::Ticket => ticket,
            };
            let name = match item {
                Item::GlobalId(dimension) => format!("global_id{dimension}"),
                Item::GroupId(dimension) => format!("group_id{dimension}"),
                Item::LocalId(dimension) => format!("local_id{dimension}"),
                Item::Rank | Item::Slot | Item::Ticket => format!("{item:?}").to_lowercase(),
            };
            whole.resize(flow.graph.width(id)).named(&name)
        };
        let items = circuit.fifo("items", 2, issue, &wanted.iter().map(value).collect::<Vec<_>>(), clear);
        issue.drive(may_issue & !items.full);
        activity.ended.extend([
            !groups.not_empty,
            level(1 << 23, &[issue], &[retires], clear).named("in_flight").is(0).named("all_retired"),
        ]);
        let tokens = Tokens {
            valid: items.not_empty,
            pop: items.pop,
            fields: wanted.iter().copied().zip(items.head).collect(),
        };
        named!(issue, retires, rank, slot);
        groups.not_empty.named("group_valid");
        groups.pop.named("group_taken");
        let fields =
            ["last_in_row", "first_id0", "group_id0", "first_id1", "group_id1", "first_id2", "group_id2"];
        groups.head.iter().zip(fields).for_each(|(field, name)| _ = field.named(name));
        tokens.name_signals("out");
        (Dispatcher { retires, returned, retire }, tokens)
    }

    pub fn retire(self, context: &Context<'_, 'c>, tokens: Tokens<'c>) {
        tokens.pop.drive(tokens.valid);
        self.retires.drive(tokens.valid);
        for (at, wire) in self.returned.into_iter().enumerate() {
            wire.drive(context.operand(self.retire, at, &tokens.fields));
        }
    }
}

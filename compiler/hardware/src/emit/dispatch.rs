//! Walks the range: groups go to the datapath's copies in turn, and each cuts its group into tokens.

use std::collections::BTreeMap;

use gatecl_bitstreams::LARGEST_GROUP;
use gatecl_netlist::{Queue, Signal, named};

use super::controller::Activity;
use super::{Context, Tokens};
use crate::bits::{bits_for, index_bits};
use crate::graph::{Item, Kind, NodeId, Setting, TOP};
use crate::units::parts::{Arbiter, addressed, counter, flag, select};

/// Where groups do not matter, a copy gets about this much of a row at a time: enough for whole bursts,
/// and little enough that a short range still reaches every copy.
const PIECE_OF_ROW: u32 = 64;
/// Counts that wrap at this width still tell whether any work-item is in flight.
const IN_FLIGHT_BITS: u32 = 24;
const SIZE_BITS: u32 = LARGEST_GROUP.ilog2() + 1;

impl<'c> Context<'_, 'c> {
    /// The work-items of a token, in each dimension.
    fn token_size(&self) -> [u32; 3] {
        let choices = &self.graph.choices;
        if self.graph.header.task { [1; 3] } else { [choices.columns, choices.rows, 1] }
    }

    fn group_size(&self, dimension: u8) -> Signal<'c> {
        let (header, [columns, rows, _]) = (&self.graph.header, self.token_size());
        let fixed = if header.row_by_row {
            Some([PIECE_OF_ROW.next_multiple_of(columns), rows, 1])
        } else {
            header.required_group
        };
        match fixed {
            Some(sizes) => self.circuit.constant(SIZE_BITS, sizes[usize::from(dimension)].into()),
            None => self.settings[&Setting::LocalSize(dimension)].resize(SIZE_BITS),
        }
    }
}

/// For each copy, a queue of groups: for each dimension the last local id, the global id of the first work-item,
/// and the group's id.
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
        let last = match (dimension, context.token_size()[1]) {
            (0, _) | (1, 2..) => is_last.mux(left, stride),
            _ => stride,
        };
        entry.extend([
            last.resize(SIZE_BITS).plus(u128::MAX).named(&format!("last_local_id{dimension}")),
            first,
            counter(32, carry, clear | carry & is_last).named(&format!("group_id{dimension}")),
        ]);
        carry = carry & is_last;
    }
    let walked = flag(carry, clear).named("walked");
    activity.ended.push(walked);

    let pushes: Vec<_> = (0..context.graph.choices.copies).map(|_| circuit.wire(1)).collect();
    let queue = |(copy, &push)| circuit.fifo(&format!("groups{copy}"), 2, push, &entry, clear);
    let queues: Vec<Queue> = pushes.iter().enumerate().map(queue).collect();
    let turn =
        Arbiter::new(&queues.iter().map(|queue| !queue.full).collect::<Vec<_>>(), prepared & !walked, clear);
    pushes.iter().zip(&turn.grants).for_each(|(push, &grant)| push.drive(grant));
    step.drive(turn.granted);
    queues
}

/// The start and the end of one copy of the datapath.
///
/// ```text
/// groups ─► local ids ─► a free slot ─► a free ticket ─► items ─► the stages ─► retire
///                             ▲               ▲───────────────────────────────────┤
///                             └───────────────────────────────────────────────────┘
/// ```
pub struct Dispatcher<'c> {
    issues: Signal<'c>,
    retires: Signal<'c>,
    /// The slot and the ticket of the work-item that ends: the node, and the wire for it.
    returned_slot: (NodeId, Signal<'c>),
    returned_ticket: (NodeId, Signal<'c>),
}

impl<'c> Dispatcher<'c> {
    pub fn new(
        context: &Context<'_, 'c>,
        groups: Queue<'c>,
        activity: &mut Activity<'c>,
    ) -> (Self, Tokens<'c>) {
        let (circuit, clear, graph) = (context.circuit, context.env.clear, context.graph);
        let _inside = circuit.instance("dispatcher", "dispatcher");
        let Some(&Kind::Retire { slot, ticket, group_size, slot_mask }) =
            graph.nodes.last().map(|it| &it.1.kind)
        else {
            unreachable!("a kernel ends with its `Retire`")
        };
        let [issues, retires] = [(); 2].map(|()| circuit.wire(1));
        let [returned_slot, returned_ticket] = [slot, ticket].map(|id| (id, circuit.wire(graph.width(id))));
        let this = Dispatcher { issues, retires, returned_slot, returned_ticket };
        let [group_size, slot_mask] = [group_size, slot_mask].map(|id| context.value(id, &BTreeMap::new()));

        let (local_ids, last_lanes) = this.walk_group(context, &groups);
        let rank = counter(SIZE_BITS, issues, clear | groups.pop);
        let slot = circuit.wire(index_bits(graph.choices.slots));
        slot.latch(slot.plus(1) & slot_mask, groups.pop, clear);
        let has_slot = this.has_slot(context, slot, rank.is(0), group_size);
        let (ticket, has_ticket) = this.ticket(context);

        let value = |&id: &NodeId| {
            let Kind::Item(item) = graph[id].kind else {
                unreachable!("only items come before the first stage")
            };
            let (name, whole) = match item {
                Item::GlobalId(it) => (
                    format!("global_id{it}"),
                    groups.head[1 + 3 * usize::from(it)] + local_ids[usize::from(it)].resize(32),
                ),
                Item::GroupId(it) => (format!("group_id{it}"), groups.head[2 + 3 * usize::from(it)]),
                Item::LocalId(it) => (format!("local_id{it}"), local_ids[usize::from(it)]),
                Item::LastColumn => ("last_column".into(), last_lanes[0]),
                Item::LastRow => ("last_row".into(), last_lanes[1]),
                Item::InRange => unreachable!("`widen` makes masks of it"),
                Item::Rank => ("rank".into(), rank),
                Item::Slot => ("slot".into(), slot),
                Item::Ticket => ("ticket".into(), ticket),
            };
            whole.resize(graph.width(id)).named(&name)
        };
        let wanted = &context.schedule.bodies[TOP].inputs;
        let items = circuit.fifo("items", 2, issues, &wanted.iter().map(value).collect::<Vec<_>>(), clear);
        issues.drive(groups.not_empty & has_slot & has_ticket & !items.full);
        let [issued, retired] = [issues, retires].map(|it| counter(IN_FLIGHT_BITS, it, clear));
        activity.ended.extend([!groups.not_empty, issued.equals(retired).named("all_retired")]);
        let tokens = Tokens {
            valid: items.not_empty,
            pop: items.pop,
            fields: wanted.iter().copied().zip(items.head).collect(),
        };
        named!(issues, retires, rank, slot, issued, retired);
        groups.not_empty.named("group_valid");
        groups.pop.named("group_taken");
        tokens.name_signals("out");
        (this, tokens)
    }

    /// Gives the local ids of a token's first lane, and the last of its lanes that have work-items.
    /// Takes the group with its last token.
    fn walk_group(
        &self,
        context: &Context<'_, 'c>,
        groups: &Queue<'c>,
    ) -> ([Signal<'c>; 3], [Signal<'c>; 3]) {
        let circuit = context.circuit;
        let mut carry = self.issues;
        let walked = [0, 1, 2].map(|dimension| {
            let (lanes, last) = (context.token_size()[dimension], groups.head[3 * dimension]);
            let last = match dimension {
                0 => last,
                _ if context.graph.header.row_by_row => return (circuit.bit(false), last),
                _ => context.group_size(dimension as u8).plus(u128::MAX),
            };
            let (wraps, id) =
                (circuit.wire(1), circuit.wire(SIZE_BITS).named(&format!("local_id{dimension}")));
            let next = id.plus(lanes.into());
            id.latch(next, carry, context.env.clear | wraps);
            let is_last = match lanes.is_power_of_two() {
                true => id.above(lanes.ilog2()).equals(last.above(lanes.ilog2())),
                false => last.below(next),
            };
            wraps.drive(carry & is_last);
            carry = wraps;
            (id, is_last.mux(last - id, last.like((lanes - 1).into())))
        });
        groups.pop.drive(carry);
        (walked.map(|it| it.0), walked.map(|it| it.1))
    }

    /// A work-item that `opens` a group waits until the last group in its slot has ended.
    fn has_slot(
        &self,
        context: &Context<'_, 'c>,
        slot: Signal<'c>,
        opens: Signal<'c>,
        group_size: Signal<'c>,
    ) -> Signal<'c> {
        if !context.graph.header.grouped {
            return context.circuit.bit(true);
        }
        let count = context.graph.choices.slots as usize;
        let opened = addressed(self.issues & opens, slot, count);
        let is_free = opened.into_iter().zip(addressed(self.retires, self.returned_slot.1, count)).map(
            |(opened, one_ends)| {
                let left = context.circuit.wire(bits_for(LARGEST_GROUP)).named("left_in_group");
                left.latch(opened.mux(group_size, left.plus(u128::MAX)), opened | one_ends, context.env.clear)
                    .is(0)
            },
        );
        !opens | select(slot, &is_free.collect::<Vec<_>>())
    }

    /// Hands out each ticket once, and then those that come back. Also gives whether there is one.
    fn ticket(&self, context: &Context<'_, 'c>) -> (Signal<'c>, Signal<'c>) {
        let (circuit, clear, choices) = (context.circuit, context.env.clear, &context.graph.choices);
        let returned = self.returned_ticket.1;
        if !choices.hands_out_tickets() {
            return (returned.like(0), circuit.bit(true));
        }
        let used_up = circuit.wire(1);
        let unused = counter(bits_for(choices.tickets), self.issues & !used_up, clear);
        used_up.drive(unused.is(choices.tickets.into()));
        let back = circuit.fifo("tickets", choices.tickets.max(2), self.retires, &[returned], clear);
        back.pop.drive(self.issues & used_up);
        named!(used_up, unused);
        (used_up.mux(back.head[0], unused.resize(returned.width())), !used_up | back.not_empty)
    }

    pub fn retire(self, context: &Context<'_, 'c>, tokens: Tokens<'c>) {
        tokens.pop.drive(tokens.valid);
        self.retires.drive(tokens.valid);
        for (id, wire) in [self.returned_slot, self.returned_ticket] {
            wire.drive(context.value(id, &tokens.fields));
        }
    }
}

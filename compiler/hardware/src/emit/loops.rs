//! The three ways to run a loop.

use gatecl_netlist::{Signal, named};

use super::Tokens;
use super::lane::{Lane, Ring};
use super::stage::Events;
use crate::bits::bits_for;
use crate::graph::{Kind, NodeId, ScopeId};
use crate::passes::interleave::runs_in_flight;
use crate::units::parts::{counter, flag, level};
use crate::units::reorder::Reorder;

impl<'c> Lane<'_, '_, 'c> {
    /// Many work-items go round at once, each an iteration at a time, so none waits for its own last iteration.
    /// One that comes round again goes before a new one. They leave in any order.
    pub fn ring(&mut self, id: NodeId, scope: ScopeId, input: Tokens<'c>) -> Tokens<'c> {
        let context = self.context;
        let (circuit, graph, flow) = (context.circuit, context.graph, &context.schedule.flow);
        let [returning, has_room, enters] = [(); 3].map(|()| circuit.wire(1));
        let initial = |id: NodeId| match graph[id].kind {
            Kind::Phi { initial, .. } if graph[id].scope == scope => Some(initial),
            _ => None,
        };
        let carried = &context.schedule.bodies[scope].inputs;
        let round: Vec<_> = carried.iter().map(|&id| circuit.wire(graph.width(id))).collect();
        let merge = |(&id, &again): (&NodeId, &Signal<'c>)| {
            let first = context.value(initial(id).unwrap_or(id), &input.fields);
            (id, returning.mux(again, first))
        };
        let fields = carried.iter().zip(&round).map(merge).collect();
        let admitted = enters & !returning;
        named!(returning, has_room, admitted);
        input.pop.drive(admitted);

        self.rings.push(Ring { has_room, entries: vec![admitted], exits: Vec::new() });
        let (end, events) =
            self.body(scope, Tokens { valid: returning | input.valid & has_room, pop: enters, fields });
        let mut ring = self.rings.pop().expect("the ring is there");
        for (&id, wire) in carried.iter().zip(round) {
            wire.drive(context.value(initial(id).map_or(id, |_| flow.nexts[&id].1), &end.fields));
        }
        let again = context.value(flow.conditions[scope].1, &end.fields);
        returning.drive(end.valid & again);
        let out = Tokens { valid: end.valid & !again, pop: circuit.wire(1), fields: end.fields };
        end.pop.drive(out.pop | returning & enters);

        ring.exits.push(out.pop);
        let limit = context.schedule.ring_limit(graph, scope);
        let inside = level(limit + ring.entries.len() as u32, &ring.entries, &ring.exits, context.env.clear);
        has_room.drive(
            inside
                .named(&format!("{}_work_items", self.name_of("loop", id)))
                .below(inside.like(limit.into())),
        );
        self.probe_loop(scope, &events, &out);
        out
    }

    /// One work-item's iterations follow each other down the pipeline. It stays at the head of the
    /// queue before the loop until its last iteration has started, and goes on as that iteration.
    pub fn pipelined_loop(&mut self, id: NodeId, scope: ScopeId, input: Tokens<'c>) -> Tokens<'c> {
        let context = self.context;
        let (circuit, graph, flow) = (context.circuit, context.graph, &context.schedule.flow);
        let running = circuit.wire(1).named(&format!("{}_running", self.name_of("loop", id)));
        let mut fields = input.fields;
        fields.extend(
            flow.members[scope]
                .iter()
                .filter(|&&it| graph[it].kind == Kind::First)
                .map(|&first| (first, !running)),
        );
        let (end, events) = self.body(scope, Tokens { valid: input.valid, pop: circuit.wire(1), fields });
        let (known, goes_on) = events.iter().find_map(|events| events.again).expect("a loop has a condition");
        input.pop.drive(known & !goes_on);
        running.drive(flag(events[0].enters, input.pop | context.env.clear));

        let again = context.value(flow.conditions[scope].1, &end.fields);
        let out = Tokens { valid: end.valid & !again, pop: circuit.wire(1), fields: end.fields };
        end.pop.drive(out.pop | end.valid & again);
        self.probe_loop(scope, &events, &out);
        out
    }

    /// Several of a single work-item's runs of the loop take turns in its pipeline, each in a context. One that has ended
    /// gives its context to the next, and waits after the loop for those that started before it.
    ///
    /// ```text
    /// a new run ─► ┌► stages ─► last iterations ─► back in order
    ///              └─ contexts, and whether each goes on ◄─┘
    /// ```
    pub fn loop_in_turns(&mut self, id: NodeId, scope: ScopeId, input: Tokens<'c>) -> Tokens<'c> {
        let context = self.context;
        let (circuit, graph, flow, clear) =
            (context.circuit, context.graph, &context.schedule.flow, context.env.clear);
        let (turns, own, name) =
            (graph.contexts(scope), flow.contexts[scope].expect("it has contexts"), self.name_of("loop", id));
        let [enters, is_primed, starts, is_known, goes_on] = [(); 5].map(|()| circuit.wire(1));
        let order = Reorder::new(runs_in_flight(turns), starts, clear);
        let is_first = |it: &NodeId| graph[*it].kind == Kind::First && graph[*it].scope == scope;
        let inputs = &context.schedule.bodies[scope].inputs;
        let kept: Vec<NodeId> = [own]
            .into_iter()
            .chain(inputs.iter().copied().filter(|it| *it != own && !is_first(it)))
            .collect();
        let offered: Vec<_> = kept.iter().map(|&it| circuit.wire(graph.width(it))).collect();
        let depth = (turns + 1).next_power_of_two();
        let contexts = circuit.fifo(&format!("{name}_contexts"), depth, enters, &offered, clear);
        let conditions = circuit.fifo(&format!("{name}_conditions"), depth, is_known, &[goes_on], clear);
        is_primed.drive(counter(bits_for(turns), enters & !is_primed, clear).is(turns.into()));
        [contexts.pop, conditions.pop].into_iter().for_each(|it| it.drive(enters & is_primed));

        let (continues, has_new) = (is_primed & conditions.head[0], input.valid & order.has_room);
        for ((&id, wire), &earlier) in kept.iter().zip(&offered).zip(&contexts.head) {
            let new = if id == own { circuit.concat(&[has_new, order.number]) } else { input.fields[&id] };
            wire.drive(continues.mux(earlier, new));
        }
        starts.drive(enters & !continues & has_new);
        input.pop.drive(starts);
        let has_ended = enters & is_primed & contexts.head[0].at(0) & !continues;
        let runs = level(turns, &[starts], &[has_ended], clear).named(&format!("{name}_runs"));
        let valid = (!is_primed | conditions.not_empty) & (has_new | !runs.is(0));
        let firsts = inputs.iter().filter(|it| is_first(it)).map(|&it| (it, !continues));
        let fields = kept.iter().copied().zip(offered).chain(firsts).collect();
        let (end, events) = self.body(scope, Tokens { valid, pop: enters, fields });
        let again = events.iter().find_map(|events| events.again).expect("a loop has a condition");
        is_known.drive(again.0);
        goes_on.drive(again.1);

        end.pop.drive(end.valid);
        let is_last =
            end.valid & end.fields[&own].at(0) & !context.value(flow.conditions[scope].1, &end.fields);
        let resumed =
            &context.schedule.bodies[graph.parent(scope)].stages[context.schedule.stage_of[id]].resumed;
        let results: Vec<_> = resumed.iter().map(|it| end.fields[it]).collect();
        let ordered = order.finish(&format!("{name}_order"), is_last, end.fields[&own].above(1), &results);
        let out = Tokens {
            valid: ordered.not_empty,
            pop: ordered.pop,
            fields: resumed.iter().copied().zip(ordered.head).collect(),
        };
        self.probe_loop(scope, &events, &out);
        out
    }

    fn probe_loop(&self, scope: ScopeId, events: &[Events<'c>], out: &Tokens<'c>) {
        let (context, busy) = (self.context, events[0].enters);
        let idle_for =
            |part: fn(&Events<'c>) -> Signal<'c>| !busy & context.circuit.any(events.iter().map(part));
        let waits = [
            ("memory", idle_for(|events| events.waits_for_memory)),
            ("a channel", idle_for(|events| events.waits_for_channel)),
            ("an earlier iteration", idle_for(|events| events.waits_for_iteration)),
            ("what follows it", !busy & out.valid & !out.pop),
        ];
        context.probe("loop".into(), context.graph[scope].at, busy, &waits);
    }
}

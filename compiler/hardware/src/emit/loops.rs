//! The two ways to run a loop.

use gatecl_netlist::{Signal, named};

use super::Tokens;
use super::lane::{Lane, Ring};
use super::stage::Events;
use crate::graph::{Kind, NodeId, ScopeId};
use crate::units::parts::{flag, level};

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

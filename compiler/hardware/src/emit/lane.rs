//! One copy of a kernel's datapath: the stages of each scope in a row, with loops and barriers between.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_netlist::{Queue, Signal, named};
use rustc_hash::FxHashMap;

use super::controller::Activity;
use super::dispatch::Dispatcher;
use super::memory_system::Needs;
use super::operators::Operators;
use super::stage::Events;
use super::{Context, Tokens};
use crate::bits::{bits_for, index_bits};
use crate::graph::{NodeId, ObjectId, ScopeId, TOP};
use crate::schedule::{Release, Stage};
use crate::units::parts::{counter, flag, level, recently};

/// A ring around what is being built.
pub struct Ring<'c> {
    /// It may take another work-item.
    pub has_room: Signal<'c>,
    /// Work-items at a barrier are not in the ring: they leave it there, and come in again.
    pub entries: Vec<Signal<'c>>,
    pub exits: Vec<Signal<'c>>,
}

/// A stage whose pipeline writes to these banks.
pub struct Writer<'c> {
    banks: BTreeSet<(ObjectId, u32)>,
    /// A token would enter.
    is_ready: Signal<'c>,
    /// One has entered, and has yet to write.
    is_writing: Signal<'c>,
    must_wait: Signal<'c>,
}

pub struct Lane<'l, 'a, 'c> {
    pub context: &'l Context<'a, 'c>,
    pub activity: &'l mut Activity<'c>,
    pub needs: Needs<'c>,
    pub rings: Vec<Ring<'c>>,
    pub operators: Operators<'c>,
    writers: Vec<Writer<'c>>,
    /// For each count of phases, the signal that it is the first.
    pub first_phases: BTreeMap<u32, Signal<'c>>,
    /// For each phi of a pipelined loop, a wire with what an earlier iteration left for it, and the signal that it is read.
    pub carried: FxHashMap<NodeId, (Signal<'c>, Signal<'c>)>,
}

fn first_phases<'c>(context: &Context<'_, 'c>) -> BTreeMap<u32, Signal<'c>> {
    let (circuit, clear) = (context.circuit, context.env.clear);
    let counts: BTreeSet<u32> =
        context.schedule.bodies.values().flat_map(|it| &it.stages).map(|it| it.phases).collect();
    let first_of = |phases: u32| {
        let is_last = circuit.wire(1);
        let phase = counter(index_bits(phases), circuit.bit(true), clear | is_last)
            .named(&format!("phase_of{phases}"));
        is_last.drive(phase.is((phases - 1).into()));
        if phases == 1 {
            circuit.bit(true)
        } else {
            is_last.delayed(clear).named(&format!("first_phase_of{phases}"))
        }
    };
    counts.into_iter().map(|phases| (phases, first_of(phases))).collect()
}

impl<'l, 'a, 'c> Lane<'l, 'a, 'c> {
    pub fn build(
        context: &'l Context<'a, 'c>,
        index: usize,
        groups: Queue<'c>,
        activity: &'l mut Activity<'c>,
    ) -> Needs<'c> {
        let _inside = context.circuit.instance(&context.kind("lane"), &format!("lane{index}"));
        let (dispatcher, items) = Dispatcher::new(context, groups, activity);
        let mut lane = Lane {
            context,
            activity,
            needs: Needs::default(),
            rings: Vec::new(),
            operators: Operators::default(),
            writers: Vec::new(),
            first_phases: first_phases(context),
            carried: FxHashMap::default(),
        };
        let (ended, _) = lane.body(TOP, items);
        dispatcher.retire(context, ended);
        lane.share_write_ports();
        lane.operators.build(context);
        lane.needs
    }

    /// Gives the signal that a token, which `is_ready`, may enter the stage without meeting another stage's at a port.
    pub fn at_write_ports(&mut self, stage: &Stage, is_ready: Signal<'c>, enters: Signal<'c>) -> Signal<'c> {
        let Context { graph, schedule, circuit, env, .. } = self.context;
        let Some(last) = stage.timed_stores(graph).map(|it| schedule.timings[it.node].start).max() else {
            return is_ready;
        };
        let (is_writing, must_wait) = (recently("writes_left", enters, last + 1, env.clear), circuit.wire(1));
        let banks = stage.timed_stores(graph).map(|it| (it.object, it.bank)).collect();
        named!(is_ready, is_writing, must_wait);
        self.writers.push(Writer { banks, is_ready, is_writing, must_wait });
        is_ready & !must_wait
    }

    /// Later stages have the older tokens, and go first.
    fn share_write_ports(&self) {
        for (at, own) in self.writers.iter().enumerate() {
            let rivals = self
                .writers
                .iter()
                .enumerate()
                .filter(|it| it.0 != at && !it.1.banks.is_disjoint(&own.banks));
            let hinders = |(other, it): (usize, &Writer<'c>)| {
                if other > at { it.is_writing | it.is_ready } else { it.is_writing }
            };
            own.must_wait.drive(self.context.circuit.any(rivals.map(hinders)));
        }
    }

    /// A name that leads back to the source.
    pub fn name_of(&self, what: &str, id: NodeId) -> String {
        format!("{what}_line{}_{}", self.context.graph[id].at.line, id.as_u32())
    }

    /// Gives the tokens that leave the last stage, and what happens in each stage.
    pub fn body(&mut self, scope: ScopeId, mut tokens: Tokens<'c>) -> (Tokens<'c>, Vec<Events<'c>>) {
        let (context, circuit) = (self.context, self.context.circuit);
        let body = &context.schedule.bodies[scope];
        let held: Vec<_> = body.locks.iter().map(|_| circuit.wire(1)).collect();
        let mut events = Vec::new();
        for (index, stage) in body.stages.iter().enumerate() {
            let locked =
                circuit.any(body.locks.iter().zip(&held).filter(|it| it.0.from == index).map(|it| *it.1));
            let (out, happened) = self.stage(scope, index, tokens, locked);
            events.push(happened);
            tokens = match stage.then.map(|id| (id, stage.inner_loop(context.graph))) {
                None => out,
                Some((id, None)) => self.barrier(id, out, &stage.resumed),
                Some((id, Some(inner))) if context.graph.is_interleaved(inner) => self.ring(id, inner, out),
                Some((id, Some(inner))) if context.graph.contexts(inner) > 1 => {
                    self.loop_in_turns(id, inner, out)
                }
                Some((id, Some(inner))) => self.pipelined_loop(id, inner, out),
            };
        }
        for (lock, wire) in body.locks.iter().zip(held) {
            let release = match lock.release {
                Release::At(time) => events[lock.to].present[time as usize],
                Release::Leaving => events[lock.to].leaves,
            };
            let (holds, clear) = (context.holds(&lock.when), context.env.clear);
            let enters = events[lock.from].enters & holds;
            let inside = |most: u32| level(most, &[enters], &[release & holds], clear);
            wire.drive(
                match (lock.clearance.map(|it| context.value(it, &events[lock.from].offered)), lock.tokens) {
                    (Some(clearance), window) => {
                        clearance.resize(bits_for(window + 1)).below(inside(window + 1))
                    }
                    (None, 1) => flag(enters, release | clear),
                    (None, most) => inside(most).is(most.into()),
                },
            );
        }
        (tokens, events)
    }
}

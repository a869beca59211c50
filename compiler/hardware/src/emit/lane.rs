//! One copy of a kernel's datapath: the stages of each scope in a row, with loops and barriers between.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_netlist::{Queue, Signal};
use rustc_hash::FxHashMap;

use super::controller::Activity;
use super::dispatch::Dispatcher;
use super::memory_system::Needs;
use super::operators::Operators;
use super::stage::Events;
use super::{Context, Tokens};
use crate::bits::index_bits;
use crate::graph::{NodeId, ScopeId, TOP};
use crate::schedule::Release;
use crate::units::parts::{counter, flag, level};

/// A ring around what is being built.
pub struct Ring<'c> {
    /// It may take another work-item.
    pub has_room: Signal<'c>,
    /// Work-items at a barrier are not in the ring: they leave it there, and come in again.
    pub entries: Vec<Signal<'c>>,
    pub exits: Vec<Signal<'c>>,
}

pub struct Lane<'l, 'a, 'c> {
    pub context: &'l Context<'a, 'c>,
    pub activity: &'l mut Activity<'c>,
    pub needs: Needs<'c>,
    pub rings: Vec<Ring<'c>>,
    pub operators: Operators<'c>,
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
            first_phases: first_phases(context),
            carried: FxHashMap::default(),
        };
        let (ended, _) = lane.body(TOP, items);
        dispatcher.retire(context, ended);
        lane.operators.build(context);
        lane.needs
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
            wire.drive(match lock.tokens {
                1 => flag(enters, release | clear),
                most => level(most, &[enters], &[release & holds], clear).is(most.into()),
            });
        }
        (tokens, events)
    }
}

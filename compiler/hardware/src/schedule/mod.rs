//! Cuts each scope into stages, and times each stage as a pipeline that never stalls.
//!
//! A stage ends where a work-item must wait: for memory, for an inner loop, or at a barrier.
//! What it issues at its end has been answered when the work-item enters the next.

mod costs;
mod flow;
mod liveness;
mod locks;
mod printing;
mod stages;
mod timing;

use std::collections::BTreeSet;

pub use flow::{Flow, Role};
pub use locks::{Lock, Release};

use crate::graph::{Id, ScopeId, TOP};
use crate::memory::Server;

/// Where a node is computed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place {
    pub stage: usize,
    pub start: u32,
    pub latency: u32,
    /// The logic between the last register and its result, in the units of `costs`.
    pub delay: u32,
}

impl Place {
    pub fn ready(&self) -> u32 {
        self.start + self.latency
    }
}

#[derive(Default)]
pub struct Stage {
    /// What its pipeline computes, in order.
    pub nodes: Vec<Id>,
    /// The accesses that it issues to their units.
    pub requests: Vec<Id>,
    /// The loop or barrier between it and the next.
    pub then: Option<Id>,
    pub latency: u32,
    /// The fewest cycles between two tokens, and the phi that needs them.
    pub interval: Option<(u32, Id)>,
    /// The tokens that it holds.
    pub depth: u32,
    /// What a token carries out of it.
    pub outputs: BTreeSet<Id>,
    /// What a token carries out of the loop or barrier after it.
    pub resumed: BTreeSet<Id>,
}

#[derive(Default)]
pub struct Body {
    pub stages: Vec<Stage>,
    pub locks: Vec<Lock>,
    /// What a token carries into the first stage.
    pub inputs: BTreeSet<Id>,
}

pub struct Schedule {
    pub places: Vec<Place>,
    /// For each scope.
    pub bodies: Vec<Body>,
    /// Computes the uniform nodes, once, before the first work-item.
    pub preparation: Stage,
}

impl Schedule {
    pub fn new(flow: &Flow) -> Schedule {
        let graph = flow.graph;
        let mut places = vec![Place::default(); graph.nodes.len()];
        let uniform = |&id: &Id| flow.role(id) == Role::Uniform;
        let mut preparation = Stage { nodes: graph.ids().filter(uniform).collect(), ..Stage::default() };
        timing::time_preparation(flow, &mut preparation, &mut places);

        let mut bodies = Vec::new();
        for scope in 0..graph.scopes.len() {
            let mut stages = stages::assign(flow, scope, &mut places);
            for stage in &mut stages {
                timing::time(flow, stage, &mut places);
                stage.depth = depth(flow, stage);
            }
            bodies.push(Body { locks: locks::find(flow, scope, &places), stages, inputs: BTreeSet::new() });
        }
        liveness::trace(flow, &mut bodies, TOP, BTreeSet::new());
        Schedule { places, bodies, preparation }
    }

    /// The most work-items that a ring may hold. Some queue in it then always has room, so the
    /// work-item before that queue can move, and the ring cannot lock.
    pub fn ring_limit(&self, flow: &Flow, scope: ScopeId) -> u32 {
        let stages = &self.bodies[scope].stages;
        let inner_rings =
            stages.iter().filter_map(|stage| flow.loop_of(stage.then?)).filter(|&it| flow.is_ring(it));
        // Two places spare in each queue let a full ring turn at full speed, and cover work-items
        // that come in from barriers in the same cycle as one from outside.
        stages
            .iter()
            .map(|stage| stage.depth - 2)
            .chain(inner_rings.map(|it| self.ring_limit(flow, it)))
            .sum()
    }
}

/// Enough to take a token each cycle while the earlier ones wait for their answers.
fn depth(flow: &Flow, stage: &Stage) -> u32 {
    let memory = flow.subject.board.memory;
    let round_trip = memory.latency + memory.burst_beats + 12;
    let wait = |&id: &Id| {
        let index = flow.access_index(id);
        match flow.plan.servers[index] {
            Server::Loader(_) => round_trip,
            Server::Storer if flow.hazards.acknowledged[index].always => round_trip + 8,
            _ => 6 + stage.requests.len().min(16) as u32,
        }
    };
    (stage.latency + stage.requests.iter().map(wait).max().unwrap_or(0) + 4).next_power_of_two()
}

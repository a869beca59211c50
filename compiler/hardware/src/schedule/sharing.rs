//! Which operations take turns at an operator.
//!
//! The scopes that were given one interval count the cycles modulo that interval, and their tokens enter a stage
//! only at 0. So an operation always starts in the same *phase*, and those of different phases can share, in
//! whichever stages they are. The preparation has one token, and so needs no count.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{Dataflow, Role};
use crate::components::components;
use crate::graph::{Graph, Kind, NodeId, OperatorKind};
use crate::modulo::Timing;

/// An operator that stands apart from the stages: one that is shared, or a math function.
pub struct Operator {
    pub kind: OperatorKind,
    pub latency: u32,
    pub users: Vec<NodeId>,
}

/// The operations of one kind that count the same phases.
pub struct Pool {
    pub kind: OperatorKind,
    pub phases: u32,
    pub members: Vec<NodeId>,
    /// The phases of those that are scheduled so far.
    pub taken: Vec<u32>,
}

impl Pool {
    pub fn operators(&self) -> u32 {
        (self.members.len() as u32).div_ceil(self.phases)
    }

    /// Each operator has at most one member of each phase.
    pub fn bind(self, timings: &SecondaryMap<NodeId, Timing>) -> impl Iterator<Item = Operator> {
        let mut users = vec![Vec::new(); self.operators() as usize];
        let mut started = vec![0; self.phases as usize];
        for &id in &self.members {
            let count = &mut started[(timings[id].start % self.phases) as usize];
            users[*count].push(id);
            *count += 1;
        }
        let latency = timings[self.members[0]].latency - 1;
        users.into_iter().map(move |users| Operator { kind: self.kind.clone(), latency, users })
    }
}

/// A math function that shares with nothing is a pool of its own, with one phase.
pub fn pools(graph: &Graph, flow: &Dataflow) -> Vec<Pool> {
    let is_recurrent =
        (!graph.choices.folded && !graph.choices.intervals.is_empty()).then(|| recurrent(graph, flow));
    let (mut pools, mut places) = (Vec::<Pool>::new(), FxHashMap::default());
    for id in graph.ids().filter(|&id| flow.role(id) != Role::Dead) {
        let Some(kind) = graph.operator_kind(id) else { continue };
        // The preparation's count is settled below.
        let phases = match graph.choices.intervals.get(&graph[id].scope) {
            _ if graph[id].uniform => 0,
            Some(&interval) if !is_recurrent.as_ref().is_some_and(|it| it[id.index()]) => interval,
            _ => 1,
        };
        let place = *places.entry((kind.clone(), phases, (phases == 1).then_some(id))).or_insert(pools.len());
        if place == pools.len() {
            pools.push(Pool { kind, phases, members: Vec::new(), taken: Vec::new() });
        }
        pools[place].members.push(id);
    }
    let most_uniform = pools.iter().filter(|it| it.phases == 0).map(|it| it.members.len() as u32).max();
    for pool in &mut pools {
        pool.phases = match pool.phases {
            _ if pool.members.len() == 1 => 1,
            0 => most_uniform.unwrap_or(1),
            phases => phases,
        };
    }
    pools.retain(|pool| pool.phases > 1 || matches!(pool.kind, OperatorKind::Function(..)));
    pools
}

/// For each node, whether a pipelined loop's next iteration needs it for itself.
fn recurrent(graph: &Graph, flow: &Dataflow) -> Vec<bool> {
    let edges = graph.ids().flat_map(|id| {
        let is_carried = matches!(graph[id].kind, Kind::Phi { .. }) && graph[graph[id].scope].pipelined;
        let sources = graph.operands(id).into_iter().chain(is_carried.then(|| flow.nexts[&id].1));
        sources.map(move |source| (source.index(), id.index()))
    });
    let mut is_recurrent = vec![false; graph.nodes.len()];
    let cycles = components(graph.nodes.len(), edges).into_iter().filter(|it| it.len() > 1);
    cycles.flatten().for_each(|at| is_recurrent[at] = true);
    is_recurrent
}

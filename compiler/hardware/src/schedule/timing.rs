//! Poses each stage as a problem of modulo scheduling.
//!
//! Every read within a stage has a port of its own. So only recurrences, the order of a RAM's accesses, and the turns
//! at shared operators limit how closely tokens can follow.

use cranelift_entity::{EntityRef, SecondaryMap};
use gatecl_boards::BoardSpec;
use rustc_hash::FxHashMap;

use super::sharing::{self, Operator, Pool};
use super::{Dataflow, Dependence, Role, Stage, costs};
use crate::graph::{Graph, Kind, NodeId};
use crate::modulo::{
    Bound, Clock, Operation, OperationId, Precedence, Problem, Resource, Solution, Timing, Violation,
};
use crate::part;

/// Where a stage's tokens come from, which says how late in the cycle they are.
#[derive(Clone, Copy)]
pub enum Entry {
    Queue,
    /// Through the multiplexer that closes a ring.
    Ring,
    Barrier,
}

pub struct Timer<'a> {
    graph: &'a Graph,
    flow: &'a Dataflow,
    board: &'a BoardSpec,
    pools: Vec<Pool>,
    pool_of: SecondaryMap<NodeId, Option<usize>>,
    timings: SecondaryMap<NodeId, Timing>,
}

impl<'a> Timer<'a> {
    pub fn new(graph: &'a Graph, flow: &'a Dataflow, board: &'a BoardSpec) -> Self {
        let (pools, mut pool_of) = (sharing::pools(graph, flow), SecondaryMap::new());
        for (index, pool) in pools.iter().enumerate() {
            pool.members.iter().for_each(|&id| pool_of[id] = Some(index));
        }
        Timer { graph, flow, board, pools, pool_of, timings: SecondaryMap::new() }
    }

    pub fn finish(self) -> (SecondaryMap<NodeId, Timing>, Vec<Operator>) {
        let operators = self.pools.into_iter().flat_map(|pool| pool.bind(&self.timings)).collect();
        (self.timings, operators)
    }

    /// `nodes` are in order, and so are their operations. Also gives the phases that they count.
    fn solve(&mut self, nodes: &[NodeId], arrival: u32) -> Result<(Solution, u32), Violation> {
        let Timer { graph, flow, board, .. } = *self;
        let operation_of = |id: &NodeId| nodes.binary_search(id).ok().map(OperationId::new);
        let mut problem = Problem {
            clock: Clock { period: part::period(board), arrival, phases: 0 },
            ..Problem::default()
        };
        let mut resources = FxHashMap::default();
        for &id in nodes {
            let needs = if graph[id].uniform { graph.operands(id) } else { flow.needs(id).into() };
            let carried = flow.nexts.get(&id).and_then(|&(next, _)| match graph[next].kind {
                Kind::Next { distance, .. } => Some((operation_of(&next)?, distance)),
                _ => None,
            });
            let pool = self.pool_of[id].map(|index| (index, &self.pools[index]));
            let uses = pool.filter(|it| it.1.phases > 1).map(|(index, pool)| {
                problem.clock.phases = pool.phases;
                let resource = || Resource {
                    name: pool.kind.name(),
                    limit: pool.operators(),
                    taken: pool.taken.clone(),
                };
                *resources.entry(index).or_insert_with(|| problem.resources.push(resource()))
            });
            let cost = match pool {
                Some((_, pool)) => {
                    costs::operation_apart(&pool.kind, pool.phases.min(pool.members.len() as u32), board)
                }
                None => costs::operation(graph, id, board),
            };
            problem.operations.push(Operation {
                operands: needs.iter().filter_map(operation_of).collect(),
                // Whether an iteration is the first comes from a register.
                external: needs.iter().any(|it| {
                    operation_of(it).is_none()
                        && (graph[*it].kind != Kind::First || graph.contexts(graph[*it].scope) > 1)
                }),
                follows: flow.memory_order[id]
                    .iter()
                    .filter_map(|it| {
                        Some(Precedence {
                            operation: operation_of(&it.node)?,
                            gap: it.gap,
                            distance: it.distance,
                        })
                    })
                    .collect(),
                carried,
                uses,
                ..cost
            });
        }
        let solution = problem.solve();
        problem.check(solution.interval, |id| solution.timings[id].start)?;
        for (&id, &timing) in nodes.iter().zip(solution.timings.values()) {
            self.timings[id] = timing;
            if let Some(pool) = self.pool_of[id].map(|index| &mut self.pools[index]) {
                pool.taken.push(timing.start % pool.phases);
            }
        }
        Ok((solution, problem.clock.phases.max(1)))
    }

    pub fn time_preparation(&mut self, stage: &mut Stage) -> Result<(), Violation> {
        let Timer { graph, flow, .. } = *self;
        let with_wiring: Vec<NodeId> =
            graph.ids().filter(|&id| graph[id].uniform && flow.role(id) != Role::Dead).collect();
        stage.latency = self.solve(&with_wiring, 0)?.0.timings.values().map(Timing::ready).max().unwrap_or(0);
        Ok(())
    }

    pub fn time(&mut self, stage: &mut Stage, entry: Entry) -> Result<(), Violation> {
        let (graph, delays) = (self.graph, part::delays(self.board));
        let arrival = match entry {
            Entry::Queue => delays.lut_ram + delays.gate,
            Entry::Ring => delays.lut_ram + delays.level,
            Entry::Barrier => delays.block_ram + delays.gate,
        };
        let (solution, phases) = self.solve(&stage.nodes, arrival)?;
        // A word goes into a queue. A bit may also say whether a request does.
        let turns = stage.units(graph).iter().map(Vec::len).max().unwrap_or(1) as u32;
        let leaves = |&id: &NodeId| {
            let setup = if graph.width(id) == 1 {
                delays.ram_setup + delays.tree(4 * turns)
            } else {
                delays.lut_ram_setup
            };
            let timing = self.timings[id];
            let is_late =
                graph.width(id) > 0 && timing.delay > 0 && timing.delay + setup > part::period(self.board);
            timing.ready() + u32::from(is_late && self.leaves_stage(id, stage))
        };
        stage.latency = stage.nodes.iter().map(leaves).max().unwrap_or(0);
        stage.phases = phases;
        stage.interval = (solution.interval > phases).then_some(solution.interval);
        stage.recurrence = solution.bound.map(|bound| match bound {
            Bound::Recurrence(cause, waiter) => {
                Dependence { cause: stage.nodes[cause.index()], waiter: stage.nodes[waiter.index()] }
            }
            Bound::Resource(_) => unreachable!("the phases give each operation a turn"),
        });
        Ok(())
    }

    /// Whether anything but the stage's own logic reads the node.
    fn leaves_stage(&self, id: NodeId, stage: &Stage) -> bool {
        let is_outside = |it: &NodeId| {
            stage.nodes.binary_search(it).is_err() || matches!(self.graph[*it].kind, Kind::Fault { .. })
        };
        self.flow.users(id).iter().any(is_outside)
    }
}

//! Poses each stage as a problem of modulo scheduling.
//!
//! Every node has an operator of its own, and every read within a stage a port of its own. So only
//! recurrences limit how closely tokens can follow.

use cranelift_entity::{EntityRef, SecondaryMap};
use gatecl_boards::BoardSpec;

use super::{Dataflow, Role, Stage, costs};
use crate::graph::{Graph, Kind, NodeId};
use crate::modulo::{Bound, Operation, OperationId, Problem, Resource, Solution, Timing, Violation};

type Timings = SecondaryMap<NodeId, Timing>;

/// `nodes` are in order, and so are their operations.
fn solve(
    graph: &Graph,
    flow: &Dataflow,
    board: &BoardSpec,
    nodes: &[NodeId],
    timings: &mut Timings,
) -> Result<Solution, Violation> {
    let operation_of = |id: &NodeId| nodes.binary_search(id).ok().map(OperationId::new);
    let mut problem = Problem { clock: costs::clock(board), ..Problem::default() };
    for &id in nodes {
        let needs = if graph[id].uniform { graph.operands(id) } else { flow.needs(id).into() };
        let carried = flow.nexts.get(&id).and_then(|&(next, _)| match graph[next].kind {
            Kind::Next { distance, .. } => Some((operation_of(&next)?, distance)),
            _ => None,
        });
        let port = graph.access(id).map(|it| Resource { name: graph[it.object].name.clone(), limit: 1 });
        let uses = port.map(|port| problem.resources.push(port));
        problem.operations.push(Operation {
            operands: needs.iter().filter_map(operation_of).collect(),
            external: needs.iter().any(|it| operation_of(it).is_none()),
            carried,
            uses,
            ..costs::operation(graph, id, board)
        });
    }
    let solution = problem.solve();
    problem.check(solution.interval, |id| solution.timings[id].start)?;
    nodes.iter().zip(solution.timings.values()).for_each(|(&id, &timing)| timings[id] = timing);
    Ok(solution)
}

fn latency(solution: &Solution) -> u32 {
    solution.timings.values().map(Timing::ready).max().unwrap_or(0)
}

pub fn time_preparation(
    graph: &Graph,
    flow: &Dataflow,
    board: &BoardSpec,
    stage: &mut Stage,
    timings: &mut Timings,
) -> Result<(), Violation> {
    let with_wiring: Vec<NodeId> =
        graph.ids().filter(|&id| graph[id].uniform && flow.role(id) != Role::Dead).collect();
    stage.latency = latency(&solve(graph, flow, board, &with_wiring, timings)?);
    Ok(())
}

pub fn time(
    graph: &Graph,
    flow: &Dataflow,
    board: &BoardSpec,
    stage: &mut Stage,
    timings: &mut Timings,
) -> Result<(), Violation> {
    let solution = solve(graph, flow, board, &stage.nodes, timings)?;
    stage.latency = latency(&solution);
    stage.interval = solution.bound.map(|bound| match bound {
        Bound::Recurrence(next) => (solution.interval, stage.nodes[next.index()]),
        Bound::Resource(_) => unreachable!("no resource is shared"),
    });
    Ok(())
}

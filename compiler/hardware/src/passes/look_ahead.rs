//! Runs a pipelined loop's counter a step ahead, so that `i + 1 < n` is a comparison alone.
//!
//! An addition and a comparison do not fit one cycle, and an iteration must know in its first cycle whether
//! another follows.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Kind, NodeId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let nexts = graph.nexts();
    let conditions = graph.nodes.values().filter_map(|node| match node.kind {
        Kind::Again { condition } if graph[node.scope].pipelined => Some(condition),
        _ => None,
    });
    let counters: FxHashMap<_, _> =
        conditions.filter_map(|it| counters(graph, &nexts, it)).flatten().collect();
    if counters.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        let Some(&Counter { initial, first, step }) = counters.get(&id) else { return Some(pass.copy(id)) };
        let ([initial, first, step], scope) =
            ([initial, first, step].map(|it| pass.get(it)), graph[id].scope);
        let new = &mut pass.new;
        new.scope = graph.parent(scope);
        let initial = new.binary(Op::Add, initial, step);
        new.scope = scope;
        let ahead = new.add(Kind::Phi { initial, first }, graph.width(id));
        let next = new.binary(Op::Add, ahead, step);
        new.add_next(ahead, next);
        Some(ahead)
    });
    graph.remarks.insert(Remark::EarlyCondition);
}

#[derive(Clone, Copy)]
struct Counter {
    initial: NodeId,
    first: NodeId,
    step: NodeId,
}

/// The counters' next values that the condition reads. `None` if it is late anyway, as it waits for more than logic.
fn counters(
    graph: &Graph,
    nexts: &FxHashMap<NodeId, (NodeId, NodeId)>,
    condition: NodeId,
) -> Option<Vec<(NodeId, Counter)>> {
    let scope = graph[condition].scope;
    let is_inside = |id: NodeId| graph.encloses(scope, graph[id].scope);
    let counter = |id: NodeId, phi: NodeId, step: NodeId| {
        let Kind::Phi { initial, first } = graph[phi].kind else { return None };
        let (next, value) = nexts[&phi];
        let is_own = value == id && matches!(graph[next].kind, Kind::Next { distance: 1, .. });
        (is_own && graph[phi].scope == scope && !is_inside(step)).then_some(Counter { initial, first, step })
    };
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![condition]);
    while let Some(id) = pending.pop() {
        match (&graph[id].kind, graph.as_op(id)) {
            _ if !graph[scope].pipelined || !is_inside(id) || !seen.insert(id) => {}
            _ if graph[id].scope != scope || graph.operator_kind(id).is_some() => return None,
            (Kind::Phi { .. } | Kind::First, _) => {}
            (_, Some((Op::Add, &[a, b]))) => match counter(id, a, b).or_else(|| counter(id, b, a)) {
                Some(counter) => found.push((id, counter)),
                None => pending.extend([a, b]),
            },
            (_, Some((_, operands))) => pending.extend(operands),
            _ => return None,
        }
    }
    Some(found)
}

//! Lets a value that goes round an inner loop and the one around it stay in the inner loop's register.
//!
//! Apart from such values, the runs of an inner loop follow each other down its pipeline anyway. With one, each
//! run would wait for the last to drain.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Lanes, accumulations, implies};
use crate::graph::{Graph, Kind, NodeId, Rebuild, ScopeId};

/// An outer loop's phi, which is an inner one's initial value and then takes its result.
struct Chain {
    outer: NodeId,
    /// It takes the result only while each of these has this value. They are known before the inner loop.
    conditions: Vec<(NodeId, bool)>,
    /// Those are the same in all of the outer loop's iterations.
    is_steady: bool,
}

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    // A round for each level of a nest.
    loop {
        let chains = chains(graph);
        if chains.is_empty() {
            return;
        }
        *graph = flattened(graph, &chains);
        graph.remarks.insert(Remark::FlattenedNest);
    }
}

/// The inner loop, and those around it within the outer one.
fn between(graph: &Graph, inner: NodeId, outer: NodeId) -> impl Iterator<Item = ScopeId> {
    graph.loops_left(inner, graph[outer].scope)
}

/// By their inner phis.
fn chains(graph: &Graph) -> FxHashMap<NodeId, Chain> {
    let is_phi = |id: NodeId| {
        matches!(graph[id].kind, Kind::Phi { .. })
            && graph[graph[id].scope].pipelined
            && !graph.is_register(id)
    };
    let pair = |inner: NodeId| match graph[inner].kind {
        Kind::Phi { initial, .. } if is_phi(inner) && is_phi(initial) => Some((inner, initial)),
        _ => None,
    };
    let pairs: Vec<_> = graph.ids().filter_map(pair).collect();
    if pairs.is_empty() {
        return FxHashMap::default();
    }
    let (lanes, uses, ends, known_at) =
        (Lanes::new(graph), graph.use_counts(), graph.loop_ends(), graph.known_at());
    let sums = graph.choices.widened.iter().flat_map(|&it| accumulations(graph, it));
    let sums: Vec<NodeId> =
        sums.filter(|it| it.1.is_some() && lanes.exact_step(it.0).is_none()).map(|it| it.0).collect();
    let chain = |(inner, outer): (NodeId, NodeId)| {
        let (scope, around) = (graph[inner].scope, graph[outer].scope);
        let child = between(graph, inner, outer).last().filter(|&it| graph.parent(it) == around)?;
        let (mut value, mut conditions) = (lanes.nexts[&outer].1, Vec::new());
        while value != lanes.nexts[&inner].1 {
            let (Op::Mux, &[select, then, otherwise]) = graph.as_op(value)? else { return None };
            let holds = otherwise == outer;
            // A run whose result is dropped has one iteration, so that it needs no register.
            let is_skip =
                known_at[select] < Some(ends[child].0) && implies(graph, ends[scope].1, select, holds);
            (is_skip && (holds || then == outer) && !graph.encloses(scope, graph[value].scope))
                .then_some(())?;
            conditions.push((select, holds));
            value = if holds { then } else { otherwise };
        }
        let is_plain = |it: ScopeId| {
            graph.contexts(it) == 1
                && !lanes.diverges(it)
                && (!graph.choices.widened.contains(&it) || it == scope && sums.contains(&inner))
        };
        let is_for_all_lanes = conditions.iter().all(|it| !lanes.spread(it.0).columns);
        // Its own `next` is one more use.
        let is_free = uses[outer] as usize == conditions.len() + 2
            && between(graph, inner, outer).chain([around]).all(is_plain)
            && is_for_all_lanes;
        let is_steady = conditions.iter().all(|it| known_at[it.0] < Some(ends[around].0));
        is_free.then_some((inner, Chain { outer, conditions, is_steady }))
    };
    let mut chains: FxHashMap<_, _> = pairs.into_iter().filter_map(chain).collect();
    let outers: Vec<NodeId> = chains.values().map(|it| it.outer).collect();
    chains.retain(|inner, _| !outers.contains(inner));
    chains
}

fn flattened(graph: &Graph, chains: &FxHashMap<NodeId, Chain>) -> Graph {
    let nexts = graph.nexts();
    let outers: FxHashSet<NodeId> = chains.values().map(|it| it.outer).collect();
    let (mut kept, mut results) = (FxHashMap::default(), FxHashMap::default());
    let mut new = Rebuild::run(graph, |pass, id| match graph[id].kind {
        Kind::Phi { .. } if outers.contains(&id) => None,
        Kind::Next { phi, .. } if outers.contains(&phi) => None,
        Kind::Phi { first, .. } if chains.contains_key(&id) => {
            let (chain, mut early) = (&chains[&id], FxHashMap::default());
            let Kind::Phi { initial, first: mut starts } =
                graph[chain.outer].kind.clone().map_operands(|it| pass.get(it))
            else {
                unreachable!("a chain is of phis")
            };
            // These are computed once for a run.
            pass.new.scope = graph.parent(graph[id].scope);
            let is_kept =
                chain.conditions.iter().fold(pass.new.constant(1, 1), |all, &(condition, holds)| {
                    let condition = pass.ahead_of_time(&mut early, id, condition);
                    if holds { pass.new.and(all, condition) } else { pass.new.and_not(all, condition) }
                });
            if chain.is_steady {
                let is_dropped = pass.new.not(is_kept);
                starts = pass.new.or(starts, is_dropped);
            }
            (pass.new.scope, pass.new.at) = (graph[id].scope, graph[id].at);
            let first = pass.new.and(pass.get(first), starts);
            let phi = pass.new.add(Kind::Phi { initial, first }, graph.width(id));
            pass.set(chain.outer, if chain.is_steady { initial } else { phi });
            kept.extend((!chain.is_steady).then_some((id, is_kept)));
            Some(phi)
        }
        Kind::Next { phi, value, .. } if kept.contains_key(&phi) => {
            let next = pass.new.mux(kept[&phi], pass.get(value), pass.get(phi));
            pass.new.add_next(pass.get(phi), next);
            results.insert(nexts[&chains[&phi].outer].1, next);
            None
        }
        _ => results.get(&id).copied().or_else(|| Some(pass.copy(id))),
    });
    for (&inner, chain) in chains {
        between(graph, inner, chain.outer).for_each(|it| new.scopes[it].depends_on_last_run = true);
    }
    new
}

//! Gives a recurrence through a short shift register the time that its length allows.
//!
//! In `s[n] = s[0] + x`, followed by a shift, a sum is next needed `n` iterations later. As a chain of
//! phis each link would have to be ready for the very next iteration, so the first takes it straight
//! from a queue.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::{Remark, mask};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Kind, NodeId, Rebuild};

/// More than any operator's latency.
const FURTHEST: u32 = 64;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let far = far_sources(graph);
    if far.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        match graph[id].kind {
            Kind::Phi { initial, first } if far.contains_key(&id) => {
                let first = among_first(pass.get(first), far[&id].1, &mut pass.new);
                return Some(pass.new.add(Kind::Phi { initial: pass.get(initial), first }, graph.width(id)));
            }
            Kind::Next { phi, .. } if far.contains_key(&phi) => return None,
            // Only at the loop's end is every source there.
            Kind::Again { .. } => {
                for (&phi, &(value, distance)) in
                    far.iter().filter(|it| graph[*it.0].scope == graph[id].scope)
                {
                    pass.new.add(Kind::Next { phi: pass.get(phi), value: pass.get(value), distance }, 0);
                }
            }
            _ => {}
        }
        Some(pass.copy(id))
    });
    graph.remarks.insert(Remark::RelaxedRecurrence);
}

/// Whether this is one of the first `count` iterations.
fn among_first(first: NodeId, count: u32, graph: &mut Graph) -> NodeId {
    let initial = graph.constant(count, mask(count));
    let left = graph.add(Kind::Phi { initial, first }, count);
    let later = graph.slice(left, 1, count - 1);
    let later = graph.resize(later, count);
    graph.add_next(left, later);
    graph.slice(left, 0, 1)
}

/// For each phi at the head of such a chain, the node that feeds the chain, and the chain's length.
fn far_sources(graph: &Graph) -> BTreeMap<NodeId, (NodeId, u32)> {
    let nexts = graph.nexts();
    if !graph.scopes.values().any(|it| it.pipelined) {
        return BTreeMap::new();
    }
    let computing = graph.ids().filter(|&id| !matches!(graph[id].kind, Kind::Next { .. }));
    let used: FxHashSet<NodeId> = computing
        .flat_map(|id| graph.operands(id).into_iter().filter(move |&it| graph[it].scope == graph[id].scope))
        .collect();
    let mut inputs = FxHashMap::default();
    let mut far = BTreeMap::new();
    for &phi in nexts
        .keys()
        .filter(|&phi| used.contains(phi) && graph[graph[*phi].scope].pipelined && !graph.is_register(*phi))
    {
        let mut source = phi;
        let mut distance = 0;
        // A link starts as the phi does.
        let is_link = |id: NodeId| {
            graph[id].kind == graph[phi].kind
                && matches!(graph[nexts[&id].0].kind, Kind::Next { distance: 1, .. })
        };
        while is_link(source) && distance < FURTHEST {
            source = nexts[&source].1;
            distance += 1;
        }
        if distance > 1
            && inputs.entry(source).or_insert_with(|| inputs_of(graph, &nexts, source)).contains(&phi)
        {
            far.insert(phi, (source, distance));
        }
    }
    far
}

/// All that a node is computed from in its own loop, in this iteration or an earlier one.
fn inputs_of(graph: &Graph, nexts: &FxHashMap<NodeId, (NodeId, NodeId)>, node: NodeId) -> FxHashSet<NodeId> {
    let mut found = FxHashSet::default();
    let mut pending = vec![node];
    while let Some(id) = pending.pop() {
        if graph.encloses(graph[node].scope, graph[id].scope) && found.insert(id) {
            pending.extend(graph.operands(id).into_iter().chain(nexts.get(&id).map(|it| it.0)));
        }
    }
    found
}

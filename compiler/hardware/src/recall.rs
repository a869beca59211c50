//! Gives a recurrence through a short shift register the time that its length allows.
//!
//! In `s[n] = s[0] + x`, followed by a shift, a sum is next needed `n` passes later. As a chain of
//! phis each link would have to be ready for the very next pass, so the first takes it straight
//! from a queue.

use std::collections::BTreeMap;

use gatecl_ir::Remark;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Id, Kind, Rebuild};

/// More than any operator's latency.
const FURTHEST: u32 = 64;

pub fn recall(graph: &Graph) -> Graph {
    let nexts = graph.nexts();
    let computing = graph.nodes.iter().filter(|node| !matches!(node.kind, Kind::Next(_)));
    let used: FxHashSet<Id> = computing
        .flat_map(|node| node.args.iter().copied().filter(|&arg| graph[arg].scope == node.scope))
        .collect();
    let mut inputs = FxHashMap::default();
    let mut far = BTreeMap::new();
    for &phi in nexts.keys().filter(|&phi| used.contains(phi) && graph.is_streamed(graph[*phi].scope)) {
        let (mut source, mut passes) = (phi, 0);
        let is_link = |id: Id| graph[id].kind == Kind::Phi && graph[id].args == graph[phi].args;
        while is_link(source) && passes < FURTHEST {
            (source, passes) = (graph[nexts[&source]].args[1], passes + 1);
        }
        if passes > 1
            && inputs.entry(source).or_insert_with(|| inputs_of(graph, &nexts, source)).contains(&phi)
        {
            far.insert(phi, (source, passes));
        }
    }
    Rebuild::run(graph, |pass, id| {
        let (node, args) = (&graph[id], pass.args(id));
        if let Some(&(_, passes)) = far.get(&id) {
            pass.new.remarks.insert(Remark::RelaxedRecurrence);
            // A bit for each of the passes that still take the initial value.
            let all = pass.new.constant(passes, gatecl_ir::mask(passes));
            let early = pass.new.add(Kind::Phi, passes, &[all, args[1]]);
            let later = pass.new.slice(early, 1, passes - 1);
            let later = pass.new.resize(later, passes);
            pass.new.add(Kind::Next(1), 0, &[early, later]);
            let is_early = pass.new.slice(early, 0, 1);
            return Some(pass.new.add(Kind::Phi, node.width, &[args[0], is_early]));
        }
        match node.kind {
            Kind::Next(_) if far.contains_key(&node.args[0]) => return None,
            // Only at the loop's end is every source there.
            Kind::Again => {
                for (&phi, &(source, passes)) in far.iter().filter(|it| graph[*it.0].scope == node.scope) {
                    pass.new.add(Kind::Next(passes), 0, &[pass.get(phi), pass.get(source)]);
                }
            }
            _ => {}
        }
        Some(pass.copy(id))
    })
}

/// All that a node is computed from in its own loop, in this pass or an earlier one.
fn inputs_of(graph: &Graph, nexts: &FxHashMap<Id, Id>, node: Id) -> FxHashSet<Id> {
    let (mut found, mut pending) = (FxHashSet::default(), vec![node]);
    while let Some(id) = pending.pop() {
        if graph.encloses(graph[node].scope, graph[id].scope) && found.insert(id) {
            pending.extend(graph[id].args.iter().chain(nexts.get(&id)));
        }
    }
    found
}

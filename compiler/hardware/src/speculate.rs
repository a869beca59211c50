//! Lets a streamed loop start passes before it knows that they are wanted.
//!
//! A phi tells whether all the passes before went on. Loads happen regardless, as their bounds are
//! checked; whatever else has an effect waits for that phi.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Kind, Rebuild, ScopeId};

/// The loops must hold no others.
pub fn speculate(graph: &Graph, loops: &BTreeSet<ScopeId>) -> Graph {
    let mut wanted: FxHashMap<ScopeId, Id> = FxHashMap::default();
    Rebuild::run(graph, |pass, id| {
        let node = &graph[id];
        if !loops.contains(&node.scope) {
            return Some(pass.copy(id));
        }
        let mut args = pass.args(id);
        match node.kind {
            Kind::First => {
                let (first, always) = (pass.copy(id), pass.new.constant(1, 1));
                wanted.insert(node.scope, pass.new.add(Kind::Phi, 1, &[always, first]));
                return Some(first);
            }
            Kind::Access(index) if !graph.accesses[index].writes() && !graph.accesses[index].volatile => {}
            Kind::Access(_) | Kind::Fault(..) => args[0] = pass.new.and(args[0], wanted[&node.scope]),
            Kind::Again => {
                let goes_on = pass.new.and(args[0], wanted[&node.scope]);
                pass.new.add(Kind::Next(1), 0, &[wanted[&node.scope], goes_on]);
                // To the passes that are not wanted, the loop seems to go on, so they are dropped.
                let ends = pass.new.and_not(wanted[&node.scope], args[0]);
                args[0] = pass.new.not(ends);
            }
            _ => {}
        }
        Some(pass.copy_with(id, node.width, &args))
    })
}

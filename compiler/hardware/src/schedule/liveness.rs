//! What a token must carry from stage to stage.

use std::collections::BTreeSet;

use cranelift_entity::PrimaryMap;

use super::{Body, Dataflow, Role};
use crate::graph::{Graph, NodeId, ScopeId, TOP};

/// From what is needed after the scope, finds what is needed before it and all through it.
pub fn trace(
    graph: &Graph,
    flow: &Dataflow,
    bodies: &mut PrimaryMap<ScopeId, Body>,
    scope: ScopeId,
    mut live: BTreeSet<NodeId>,
) -> BTreeSet<NodeId> {
    let with_role = |role| flow.members[scope].iter().copied().filter(move |&id| flow.role(id) == role);
    live.extend(with_role(Role::AtEnd).flat_map(|id| flow.needs(id)));
    if graph.is_interleaved(scope) {
        live.extend(&flow.invariants[scope]);
    } else if scope != TOP {
        live.extend(flow.needs(flow.conditions[scope].0).iter().chain(&flow.contexts[scope]));
    }

    let mut stages = std::mem::take(&mut bodies[scope].stages);
    for stage in stages.iter_mut().rev() {
        if let Some(between) = stage.then {
            stage.resumed = live.clone();
            match stage.inner_loop(graph) {
                Some(inner) => live = trace(graph, flow, bodies, inner, live),
                None => live.extend(flow.needs(between)),
            }
        }
        stage.outputs = live.clone();
        for id in stage.requests.iter().chain(stage.nodes.iter().rev()) {
            live.remove(id);
            live.extend(flow.needs(*id));
        }
    }
    bodies[scope].stages = stages;
    bodies[scope].inputs = live.clone();

    for source in with_role(Role::Source).filter(|_| scope != TOP) {
        live.remove(&source);
        live.extend(flow.needs(source));
    }
    live
}

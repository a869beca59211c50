//! What a token must carry from stage to stage.

use std::collections::BTreeSet;

use super::{Body, Flow, Role};
use crate::graph::{Id, ScopeId, TOP};

/// From what is needed after the scope, finds what is needed before it and all through it.
pub fn trace(flow: &Flow, bodies: &mut [Body], scope: ScopeId, mut live: BTreeSet<Id>) -> BTreeSet<Id> {
    let with_role = |role| flow.members[scope].iter().copied().filter(move |&id| flow.role(id) == role);
    live.extend(with_role(Role::AtEnd).flat_map(|id| flow.needs(id)));
    if flow.is_ring(scope) {
        live.extend(flow.invariants(scope));
    } else if scope != TOP {
        live.extend(flow.needs(flow.again(scope)));
    }

    let mut stages = std::mem::take(&mut bodies[scope].stages);
    for stage in stages.iter_mut().rev() {
        if let Some(between) = stage.then {
            stage.resumed = live.clone();
            match flow.loop_of(between) {
                Some(inner) => live = trace(flow, bodies, inner, live),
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

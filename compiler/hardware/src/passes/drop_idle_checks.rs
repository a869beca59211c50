//! Drops the checks that can never fail, which would each take a fault's number and a bit of a stage.

use gatecl_boards::BoardSpec;

use crate::graph::{Graph, Kind, NodeId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let is_idle = |id: NodeId| match graph[id].kind {
        Kind::Fault { condition, .. } => graph.value(condition) == Some(0),
        _ => false,
    };
    if graph.ids().any(is_idle) {
        *graph = Rebuild::run(graph, |pass, id| (!is_idle(id)).then(|| pass.copy(id)));
    }
}

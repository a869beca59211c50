//! Moves a load that is made for a loop's next iteration ahead of the loops inside it, which it would wait for.

use std::collections::BTreeMap;

use cranelift_entity::EntitySet;
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use crate::analysis::Aliasing;
use crate::graph::{Access, Graph, Kind, NodeId, Rebuild, ScopeId};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let outer = graph.scopes.iter().filter(|it| it.1.pipelined && !graph.is_innermost(it.0));
    let has_order =
        graph.header.printf_buffer.is_some() || graph.nodes.values().any(|it| it.kind == Kind::Fence);
    let moved: BTreeMap<_, _> =
        outer.filter(|_| !has_order).filter_map(|it| late_loads(graph, it.0)).collect();
    if moved.is_empty() {
        return;
    }
    let mut loads = FxHashMap::default();
    *graph = Rebuild::run(graph, |pass, id| {
        let mut early = FxHashMap::default();
        for &load in moved.get(&id).into_iter().flatten() {
            pass.new.scope = graph[load].scope;
            let access =
                graph.access(load)?.clone().map_operands(|it| pass.ahead_of_time(&mut early, id, it));
            pass.new.at = graph[load].at;
            early.insert(load, pass.new.add_access(access, graph.width(load)));
            loads.insert(load, early[&load]);
        }
        (pass.new.scope, pass.new.at) = (graph[id].scope, graph[id].at);
        Some(loads.get(&id).copied().unwrap_or_else(|| pass.copy(id)))
    });
    graph.remarks.insert(Remark::Prefetched);
}

/// The start of the loop's first inner one, and the loads that move there.
fn late_loads(graph: &Graph, scope: ScopeId) -> Option<(NodeId, Vec<NodeId>)> {
    let is_inner =
        |&id: &NodeId| graph[id].kind == Kind::First && graph[graph[id].scope].parent == Some(scope);
    let start = graph.ids().find(is_inner)?;
    let after: Vec<NodeId> =
        graph.ids().filter(|&id| id >= start && graph.encloses(graph[id].scope, scope)).collect();
    let (mut carried, mut movable) = (EntitySet::new(), EntitySet::new());
    for &id in after.iter().rev() {
        if matches!(graph[id].kind, Kind::Next { .. }) && graph[id].scope == scope || carried.contains(id) {
            carried.extend(graph.operands(id));
        }
    }
    let aliasing = std::cell::LazyCell::new(|| Aliasing::new(graph));
    let is_unwritten = |load: &Access| {
        !load.volatile
            && graph
                .accesses
                .values()
                .all(|it| !it.writes() || it.object != load.object && !aliasing.meet(it, load))
    };
    let mut loads = Vec::new();
    for id in after.into_iter().filter(|&id| carried.contains(id)) {
        let load = graph
            .access(id)
            .filter(|it| graph[id].scope == scope && graph[it.object].is_buffer() && is_unwritten(it));
        let is_known = graph.operands(id).iter().all(|&it| it < start || movable.contains(it));
        if is_known && (graph[id].kind.is_pure() || load.is_some()) {
            movable.insert(id);
            loads.extend(load.map(|it| it.node));
        }
    }
    (!loads.is_empty()).then_some((start, loads))
}

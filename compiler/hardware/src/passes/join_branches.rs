//! Makes one store of two at the same place in an `if` and its `else`, so that it can be joined with its neighbours.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;

use crate::analysis::{Aliasing, Direction, conjuncts, groups, homes};
use crate::graph::{Access, AccessId, Graph, NodeId, Rebuild};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let mut places = rustc_hash::FxHashSet::default();
    let place = |it: &Access| (it.writes() && !it.volatile).then(|| (it.object, it.offset(), it.bytes));
    if graph.accesses.values().filter_map(place).all(|it| places.insert(it)) {
        return;
    }
    let aliasing = Aliasing::new(graph);
    let suits = |members: &[AccessId], it: &Access| {
        members.len() == 1 && around_branch(graph, graph[members[0]].active, it.active).is_some()
    };
    let meet = |a: &Access, b: &Access| aliasing.meet(a, b);
    let families = groups(graph, Direction::StoresDown, place, suits, meet);
    let homes = homes(graph, &families);
    if homes.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        let Some(&&[first, second]) = homes.get(&id) else { return Some(pass.copy(id)) };
        let around = (graph[second].node == id)
            .then(|| around_branch(graph, graph[first].active, graph[second].active))??;
        let (first, mut store) = (pass.access(&graph[first]), pass.access(&graph[second]));
        store.request.data = Some(pass.new.mux(store.active, store.request.data?, first.request.data?));
        store.active =
            around.into_iter().fold(pass.new.constant(1, 1), |all, it| pass.new.and(all, pass.get(it)));
        store.source = store.source.joined(&first);
        Some(pass.new.add_access(store, 0))
    });
    graph.remarks.insert(Remark::JoinedBranches);
}

/// The parts of the condition under which one of the two holds, if they are a branch's two sides.
fn around_branch(graph: &Graph, a: NodeId, b: NodeId) -> Option<Vec<NodeId>> {
    let (a, b) = (conjuncts(graph, a), conjuncts(graph, b));
    let (shared, own): (Vec<NodeId>, Vec<NodeId>) = a.iter().partition(|it| b.contains(it));
    let (&[own], Some(&other)) = (&own[..], b.iter().find(|it| !a.contains(it))) else { return None };
    let is_inverse = |a, b| graph.as_op(a) == Some((&gatecl_netlist::Op::Not, &[b]));
    (a.len() == b.len() && (is_inverse(own, other) || is_inverse(other, own))).then_some(shared)
}

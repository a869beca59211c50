//! What the accesses within stages' pipelines ask of each other.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, NodeId, Unit, Wait};

/// That an access starts at least `gap` cycles after this one does, `distance` tokens before.
#[derive(Clone, Copy)]
pub struct Follows {
    pub node: NodeId,
    pub gap: u32,
    pub distance: u32,
}

/// A write shows a cycle later. A read in the same cycle still finds the old word.
pub fn gap_after(graph: &Graph, id: NodeId) -> u32 {
    graph.access(id).is_some_and(|it| it.writes()).into()
}

/// It binds only those of one stage. Between stages, locks and the stages' order see to the same.
pub fn memory_order(graph: &Graph) -> SecondaryMap<NodeId, Vec<Follows>> {
    let (mut order, mut stores) =
        (SecondaryMap::<NodeId, Vec<Follows>>::new(), FxHashMap::<_, Vec<NodeId>>::default());
    let follows = |node: NodeId, distance: u32| Follows { node, gap: gap_after(graph, node), distance };
    for access in graph.accesses.values().filter(|it| it.is_inline()) {
        let scope = graph.scope_of(access);
        let carried =
            access.dependences.carried.iter().filter(|it| it.scope == scope && it.wait != Wait::Compared);
        let carried = carried.flat_map(|it| it.on.iter().map(|&on| (on, it.distance)));
        let all = access.dependences.after.iter().map(|&it| (it, 0)).chain(carried);
        let inline = all.filter(|it| graph[it.0].is_inline() && graph.scope_of(&graph[it.0]) == scope);
        order[access.node].extend(inline.map(|(on, distance)| follows(graph[on].node, distance)));
        if access.unit == Unit::Timed {
            stores.entry((access.object, access.bank, scope)).or_default().push(access.node);
        }
    }
    // A bank's stores take its port one after the other.
    for stores in stores.values() {
        for (&a, &b) in
            stores.iter().flat_map(|a| stores.iter().map(move |b| (a, b))).filter(|it| it.0 != it.1)
        {
            order[b].push(follows(a, (a > b).into()));
        }
    }
    order
}

//! Which values an iteration has before it reaches a memory, and so can compare with those of others.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Kind, NodeId, ObjectId, ScopeId};

pub struct Early<'g> {
    graph: &'g Graph,
    late: FxHashMap<(ScopeId, ObjectId), EntitySet<NodeId>>,
}

impl<'g> Early<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Early { graph, late: FxHashMap::default() }
    }

    /// Whether the node needs nothing that the loop reads from the object, and no inner loop.
    pub fn is(&mut self, id: NodeId, scope: ScopeId, object: ObjectId) -> bool {
        !self.late.entry((scope, object)).or_insert_with(|| late(self.graph, scope, object)).contains(id)
    }
}

fn late(graph: &Graph, scope: ScopeId, object: ObjectId) -> EntitySet<NodeId> {
    let inside: Vec<NodeId> = graph.ids().filter(|&id| graph.encloses(scope, graph[id].scope)).collect();
    let (mut late, mut has_grown) = (EntitySet::new(), true);
    while std::mem::take(&mut has_grown) {
        for &id in &inside {
            let is_source =
                graph[id].scope != scope || graph.access(id).is_some_and(|it| it.object == object);
            if is_source || graph.operands(id).iter().any(|&it| late.contains(it)) {
                late.insert(id);
                if let Kind::Next { phi, .. } = graph[id].kind {
                    has_grown |= late.insert(phi);
                }
            }
        }
    }
    late
}

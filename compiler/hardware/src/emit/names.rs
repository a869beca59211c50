//! What a kernel's values are called in Verilog and in waveforms.

use cranelift_entity::SecondaryMap;

use crate::graph::{Graph, Kind, NodeId};

/// The source's name for each node, or else one for the part that it plays, if it plays any.
pub fn of_nodes(graph: &Graph) -> SecondaryMap<NodeId, Option<String>> {
    let mut names: SecondaryMap<NodeId, Option<String>> = SecondaryMap::new();
    for (id, node) in &graph.nodes {
        names[id] = node.name.as_deref().map(Into::into);
        let mut call = |id: NodeId, role: &str| {
            if graph.value(id).is_none() {
                names[id].get_or_insert_with(|| format!("{role}_line{}", node.at.line));
            }
        };
        match node.kind {
            Kind::First => call(id, "first_iteration"),
            Kind::Context => call(id, "context"),
            Kind::Handover { .. } => call(id, "clearance"),
            Kind::Again { condition } => call(condition, "goes_on"),
            Kind::Fault { condition, .. } => call(condition, "fails"),
            Kind::Access(access) => {
                let object = graph[graph[access].object].name.replace('.', "_");
                call(graph[access].active, &format!("reaches_{object}"));
                call(id, &format!("from_{object}"));
            }
            _ => {}
        }
    }
    names
}

//! Keeps `printf` in program order with all that can end a launch early, which is faults and waits on
//! channels. What the source prints before one of those is then in the buffer when it happens.

use gatecl_ir::Atomic;

use super::Role;
use crate::graph::{Access, Action, Graph, Kind, NodeId};

pub fn prints(graph: &Graph, id: NodeId) -> bool {
    graph.access(id).is_some_and(|access| Some(access.object) == graph.header.printf_buffer)
}

pub fn may_end_launch(graph: &Graph, id: NodeId) -> bool {
    match graph[id].kind {
        Kind::Fault { object, .. } => object.is_none() || object != graph.header.printf_buffer,
        _ => graph.access(id).is_some_and(Access::is_transfer),
    }
}

/// Takes a scope's members in order. They go by their index in it.
#[derive(Default)]
pub struct PrintOrder {
    /// The accesses of the latest call.
    record: Vec<usize>,
    /// What the next call waits for. It takes its place in the buffer only once it has all its values,
    /// so a record is written whole or not at all.
    since: Vec<usize>,
}

impl PrintOrder {
    /// The members that must be over before this one.
    pub fn place(&mut self, graph: &Graph, at: usize, id: NodeId, role: Role) -> Vec<usize> {
        let action = graph.access(id).map(|access| access.action);
        if prints(graph, id) {
            let starts_record = action == Some(Action::Atomic { op: Atomic::Add });
            let earlier = match starts_record {
                true => self.record.drain(..).chain(self.since.drain(..)).collect(),
                false => Vec::new(),
            };
            self.record.push(at);
            return earlier;
        }
        if may_end_launch(graph, id) {
            self.since.push(at);
            return self.record.clone();
        }
        if role == Role::Request && action != Some(Action::Store) {
            self.since.push(at);
        }
        Vec::new()
    }
}

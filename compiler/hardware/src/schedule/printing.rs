//! Keeps `printf` in program order with all that can end a launch early, which is faults and waits on
//! channels. What the source prints before one of those is then in the buffer when it happens.

use gatecl_ir::Atomic;

use super::{Flow, Role};
use crate::graph::{Access, Action, Id, Kind};

pub fn prints(flow: &Flow, id: Id) -> bool {
    flow.access(id).is_some_and(|access| Some(access.object) == flow.subject.printf_buffer())
}

pub fn may_end_launch(flow: &Flow, id: Id) -> bool {
    match flow.graph[id].kind {
        Kind::Fault(_, object) => object.is_none() || object != flow.subject.printf_buffer(),
        _ => flow.access(id).is_some_and(Access::is_transfer),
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
    pub fn place(&mut self, flow: &Flow, at: usize, id: Id) -> Vec<usize> {
        let action = flow.access(id).map(|access| access.action);
        if prints(flow, id) {
            let starts_record = action == Some(Action::Atomic(Atomic::Add));
            let earlier = match starts_record {
                true => self.record.drain(..).chain(self.since.drain(..)).collect(),
                false => Vec::new(),
            };
            self.record.push(at);
            return earlier;
        }
        if may_end_launch(flow, id) {
            self.since.push(at);
            return self.record.clone();
        }
        if flow.role(id) == Role::Request && action != Some(Action::Store) {
            self.since.push(at);
        }
        Vec::new()
    }
}

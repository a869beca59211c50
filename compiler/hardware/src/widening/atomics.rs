//! The atomics of lanes that have one address become one. Each lane gets what it would if they went in order.

use gatecl_ir::{Atomic, Remark, mask};
use gatecl_netlist::Op;

use super::{Block, Want, Widener};
use crate::graph::{AccessId, Action, Graph, NodeId};

/// The operand that changes nothing, for the operations that can be merged.
fn identity(op: Atomic, width: u32) -> Option<u128> {
    match op {
        Atomic::Add | Atomic::Sub | Atomic::Or | Atomic::Xor | Atomic::UMax => Some(0),
        Atomic::And | Atomic::UMin => Some(mask(width)),
        Atomic::SMin => Some(mask(width - 1)),
        Atomic::SMax => Some(1 << (width - 1)),
        Atomic::Exchange | Atomic::CompareExchange => None,
    }
}

fn apply(graph: &mut Graph, op: Atomic, a: NodeId, b: NodeId) -> NodeId {
    let gate = match op {
        Atomic::Add => Op::Add,
        Atomic::Sub => Op::Sub,
        Atomic::And => Op::And,
        Atomic::Or => Op::Or,
        Atomic::Xor => Op::Xor,
        _ => {
            let order = if matches!(op, Atomic::UMin | Atomic::UMax) { Op::Ult } else { Op::Slt };
            let less = graph.compare(order, a, b);
            let is_least = matches!(op, Atomic::UMin | Atomic::SMin);
            return if is_least { graph.mux(less, a, b) } else { graph.mux(less, b, a) };
        }
    };
    graph.binary(gate, a, b)
}

/// Each value joined with all before it, in logarithmic depth.
pub(super) fn prefixes(
    mut values: Vec<NodeId>,
    mut join: impl FnMut(NodeId, NodeId) -> NodeId,
) -> Vec<NodeId> {
    let count = values.len();
    let distances = || (0..).map(|power| 1usize << power).take_while(move |&it| it < count);
    let up = distances().map(|distance| (2 * distance - 1, distance));
    let down: Vec<_> = distances().map(|distance| (3 * distance - 1, distance)).collect();
    for (first, distance) in up.chain(down.into_iter().rev()) {
        for at in (first..count).step_by(2 * distance) {
            values[at] = join(values[at - distance], values[at]);
        }
    }
    values
}

impl Widener<'_> {
    /// Gives whether its operation allows that.
    pub(super) fn merge_atomics(&mut self, id: AccessId) -> bool {
        let access = &self.old[id];
        let (Action::Atomic { op }, Some(data)) = (access.action, access.request.data) else { return false };
        let Some(identity) = identity(op, access.bytes * 8) else { return false };
        let identity = self.new.constant(access.bytes * 8, identity);
        for rows in self.patterns.rows(access, self.rows) {
            let block = Block { columns: 0..self.columns, rows };
            let operand = |lane| {
                let [active, data] = [access.active, data].map(|it| self.value(it, lane));
                self.new.mux(active, data, identity)
            };
            let operands = block.lanes().map(operand).collect();
            let joining = if op == Atomic::Sub { Atomic::Add } else { op };
            let sums = prefixes(operands, |a, b| apply(&mut self.new, joining, a, b));
            let old = self.add_single(id, &block, sums.last().copied(), None);
            for (at, lane) in block.lanes().enumerate().filter(|_| self.is_used[access.node]) {
                let found = if at == 0 { old } else { apply(&mut self.new, op, old, sums[at - 1]) };
                self.known.insert(Want::Value(access.node, lane), found);
            }
        }
        self.new.remarks.insert(Remark::MergedAtomics);
        true
    }
}

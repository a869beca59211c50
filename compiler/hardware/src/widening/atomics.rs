//! The atomics of lanes that have one address become one. Each lane gets what it would if they went in order.

use gatecl_ir::{Atomic, Remark};

use super::{Block, Want, Widener};
use crate::analysis::Reduction;
use crate::graph::{AccessId, Action, NodeId};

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
        let Some(identity) = Reduction::Integer(op).identity(access.bytes * 8) else { return false };
        let identity = self.new.constant(access.bytes * 8, identity);
        for rows in self.patterns.rows(access, self.rows) {
            let block = Block { columns: 0..self.columns, rows };
            let operand = |lane| {
                let [active, data] = [access.active, data].map(|it| self.value(it, lane));
                self.new.mux(active, data, identity)
            };
            let operands = block.lanes().map(operand).collect();
            let joining = if op == Atomic::Sub { Atomic::Add } else { op };
            let sums = prefixes(operands, |a, b| Reduction::Integer(joining).apply(&mut self.new, a, b));
            let old = self.add_single(id, &block, sums.last().copied(), None);
            for (at, lane) in block.lanes().enumerate().filter(|_| self.is_used[access.node]) {
                let found = if at == 0 {
                    old
                } else {
                    Reduction::Integer(op).apply(&mut self.new, old, sums[at - 1])
                };
                self.known.insert(Want::Value(access.node, lane), found);
            }
        }
        self.new.remarks.insert(Remark::MergedAtomics);
        true
    }
}

//! A single work-item's loop, with an iteration in each lane. Each lane's phis are the next values of the lane before.

use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::atomics::prefixes;
use super::{Lane, Want, Widener};
use crate::analysis::{Accumulation, Iterations};
use crate::graph::{Kind, NodeId, ScopeId, Setting};

pub struct WidenedLoop {
    /// The lanes whose iterations happen.
    pub valid: NodeId,
    goes_on: NodeId,
    /// The arguments overlap, so only the first lane has an iteration.
    is_narrow: NodeId,
    /// Each with what it has become in the first lane.
    phis: Vec<(NodeId, NodeId)>,
    accumulations: FxHashMap<NodeId, Accumulation>,
    /// For each of those, what the lanes up to each add to it.
    sums: FxHashMap<NodeId, Vec<NodeId>>,
}

fn lane(column: u32) -> Lane {
    Lane { column, row: 0 }
}

impl Widener<'_> {
    /// Its loads come first, as a lane may need what the lane before it loads further down.
    pub(super) fn open_iterations(&mut self, scope: ScopeId, first: NodeId) {
        let old = self.old;
        let Iterations { condition, accumulations, apart } =
            Iterations::of(self.lanes, self.aliasing, scope).expect("it was chosen for being independent");
        let mut phis = Vec::new();
        for (id, node) in old.nodes.iter().filter(|it| it.1.scope == scope) {
            let Kind::Phi { initial, .. } = node.kind else { continue };
            let initial = self.value(initial, lane(0));
            let phi = self.new.add(Kind::Phi { initial, first }, node.width);
            self.define(Want::Value(id, lane(0)), phi);
            phis.push((id, phi));
        }
        let (holds, graph) = (self.get(Want::Mask(condition, 0)), &mut self.new);
        let is_narrow = apart.into_iter().fold(graph.constant(1, 0), |any, (a, b)| {
            let [a, b] = [a, b].map(|it| graph.setting(Setting::Overlap(it)));
            let both = graph.and(a, b);
            let both = graph.slice(both, 0, 1);
            graph.or(any, both)
        });
        // Adding one changes the bits up to the lowest zero.
        let carried = graph.plus(holds, 1);
        let (until_end, only_first) = (graph.binary(Op::Xor, holds, carried), graph.like(holds, 1));
        let (ends, first_goes_on) = (graph.not(holds), graph.slice(holds, 0, 1));
        let all_go_on = graph.is_zero(ends);
        let (valid, goes_on) =
            (graph.mux(is_narrow, only_first, until_end), graph.mux(is_narrow, first_goes_on, all_go_on));
        graph.remarks.insert(Remark::WidenedLoop);
        graph.remarks.extend((!accumulations.is_empty()).then_some(Remark::WidenedSum));
        self.open_loop =
            Some(WidenedLoop { valid, goes_on, is_narrow, phis, accumulations, sums: FxHashMap::default() });
        for (id, load) in old.accesses.iter().filter(|it| old.scope_of(it.1) == scope && !it.1.writes()) {
            self.new.at = old[load.node].at;
            self.access(id);
        }
    }

    /// The phi's value in a lane but the first, or in the one that would follow the last.
    pub(super) fn passed_on(&mut self, phi: NodeId, column: u32) -> Option<NodeId> {
        let open = self.open_loop.as_ref().expect("other phis are built before they are asked for");
        let Some(Accumulation { op, terms }) = open.accumulations.get(&phi).cloned() else {
            return self.at_hand(Want::Value(self.lanes.nexts[&phi].1, lane(column - 1)));
        };
        if !open.sums.contains_key(&phi) {
            let wants =
                (0..self.columns).flat_map(|at| terms.iter().map(move |it| Want::Value(it.0, lane(at))));
            let (values, graph) = (self.all_at_hand(wants)?, &mut self.new);
            let of_lane = |values: &[NodeId]| {
                let signed: Vec<NodeId> = values
                    .iter()
                    .zip(&terms)
                    .map(|(&it, term)| if term.1 { graph.negate(it) } else { it })
                    .collect();
                signed.into_iter().reduce(|a, b| graph.binary(op.clone(), a, b)).expect("a sum has terms")
            };
            let changes = values.chunks(terms.len()).map(of_lane).collect();
            let sums = prefixes(changes, |a, b| graph.binary(op.clone(), a, b));
            self.open_loop.as_mut()?.sums.insert(phi, sums);
        }
        let change = self.open_loop.as_ref()?.sums[&phi][column as usize - 1];
        Some(self.new.binary(op, self.known[&Want::Value(phi, lane(0))], change))
    }

    pub(super) fn close_iterations(&mut self, scope: ScopeId) {
        let open = self.open_loop.as_ref().expect("it is open");
        let (valid, goes_on, is_narrow) = (open.valid, open.goes_on, open.is_narrow);
        for (id, phi) in open.phis.clone() {
            let [after_one, after_all] = [1, self.columns].map(|column| self.value(id, lane(column)));
            let next = self.new.mux(is_narrow, after_one, after_all);
            self.new.add_next(phi, next);
        }
        let unused = self.new.op(Op::LeadingZeros, self.columns.ilog2() + 1, &[valid]);
        let mut last_values = Vec::new();
        for id in std::mem::take(&mut self.results[scope]) {
            let values: Vec<NodeId> =
                (0..self.columns).rev().map(|column| self.value(id, lane(column))).collect();
            let (all, width) = (self.new.concat(&values), self.old.width(id));
            last_values.push((id, self.new.op(Op::Extract { stride: width }, width, &[all, unused])));
        }
        self.last_values.extend(last_values);
        self.new.add(Kind::Again { condition: goes_on }, 0);
        self.open_loop = None;
    }
}

//! A single work-item's loop, with an iteration in each lane. Each lane's phis are the next values of the lane before.

use gatecl_ir::Remark;
use gatecl_netlist::{Op, balanced};
use rustc_hash::FxHashMap;

use super::atomics::prefixes;
use super::{Lane, Want, Widener};
use crate::analysis::{Accumulation, Iterations, Term};
use crate::graph::{Kind, NodeId, ScopeId};

pub struct WidenedLoop {
    /// The lanes whose iterations happen.
    pub valid: NodeId,
    pub scope: ScopeId,
    pub loads_first: bool,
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
    pub(super) fn open_iterations(&mut self, scope: ScopeId) {
        let old = self.old;
        let Iterations { condition, accumulations, apart, loads_first } =
            Iterations::of(self.lanes, self.aliasing, scope).expect("it was chosen for being independent");
        let mut phis = Vec::new();
        for (id, node) in old.nodes.iter().filter(|it| it.1.scope == scope) {
            let Kind::Phi { initial, first } = node.kind else { continue };
            let [initial, first] = [initial, first].map(|it| self.value(it, lane(0)));
            let phi = self.new.add(Kind::Phi { initial, first }, node.width);
            self.define(Want::Value(id, lane(0)), phi);
            phis.push((id, phi));
        }
        let (holds, graph) = (self.get(Want::Mask(condition, 0)), &mut self.new);
        let is_narrow = graph.any_overlap(&apart);
        // Adding one changes the bits up to the lowest zero.
        let carried = graph.plus(holds, 1);
        let (until_end, only_first) = (graph.binary(Op::Xor, holds, carried), graph.like(holds, 1));
        let (ends, first_goes_on) = (graph.not(holds), graph.slice(holds, 0, 1));
        let all_go_on = graph.is_zero(ends);
        let (valid, goes_on) =
            (graph.mux(is_narrow, only_first, until_end), graph.mux(is_narrow, first_goes_on, all_go_on));
        graph.remarks.insert(if old.is_innermost(scope) { Remark::WidenedLoop } else { Remark::WidenedNest });
        graph.remarks.extend((!accumulations.is_empty()).then_some(Remark::WidenedSum));
        self.open_loop = Some(WidenedLoop {
            valid,
            scope,
            loads_first,
            goes_on,
            is_narrow,
            phis,
            accumulations,
            sums: FxHashMap::default(),
        });
        for (id, load) in
            old.accesses.iter().filter(|it| loads_first && old.scope_of(it.1) == scope && !it.1.writes())
        {
            self.new.at = old[load.node].at;
            self.access(id);
        }
    }

    /// The phi's value in a lane but the first, or in the one that would follow the last.
    pub(super) fn passed_on(&mut self, phi: NodeId, column: u32) -> Option<NodeId> {
        let open = self.open_loop.as_ref().expect("other phis are built before they are asked for");
        let Some(Accumulation { op, terms, .. }) = open.accumulations.get(&phi).cloned() else {
            return self.at_hand(Want::Value(self.lanes.nexts[&phi].1, lane(column - 1)));
        };
        if !open.sums.contains_key(&phi) {
            let valid = open.valid;
            let nodes: Vec<NodeId> = terms.iter().flat_map(Term::nodes).collect();
            let wants =
                (0..self.columns).flat_map(|at| nodes.iter().map(move |&it| Want::Value(it, lane(at))));
            let (mut values, graph) = (self.all_at_hand(wants)?.into_iter(), &mut self.new);
            let of_lane = |column: u32| {
                let terms: Vec<Term> =
                    terms.iter().map(|it| it.map(|_| values.next().expect("each was asked for"))).collect();
                let operands: Vec<NodeId> = terms.iter().map(|it| op.operand(graph, it)).collect();
                let value = balanced(operands, |a, b| op.apply(graph, a, b)).expect("a sum has terms");
                let conditions = Vec::from_iter((column > 0).then(|| (graph.slice(valid, column, 1), true)));
                op.operand(graph, &Term { value, is_taken_away: false, conditions })
            };
            let changes = (0..self.columns).map(of_lane).collect();
            let sums = prefixes(changes, |a, b| op.apply(graph, a, b));
            self.open_loop.as_mut()?.sums.insert(phi, sums);
        }
        let change = self.open_loop.as_ref()?.sums[&phi][column as usize - 1];
        Some(op.apply(&mut self.new, self.known[&Want::Value(phi, lane(0))], change))
    }

    pub(super) fn close_iterations(&mut self, scope: ScopeId) {
        let open = self.open_loop.as_ref().expect("it is open");
        let (valid, goes_on, is_narrow) = (open.valid, open.goes_on, open.is_narrow);
        // Lanes without an iteration add nothing, so a sum's next value is also its last.
        let (sums, mut totals): (Vec<NodeId>, _) =
            (open.accumulations.keys().copied().collect(), FxHashMap::default());
        for (id, phi) in open.phis.clone() {
            let mut next = self.value(id, lane(self.columns));
            if sums.contains(&id) {
                totals.insert(self.lanes.nexts[&id].1, next);
            } else {
                let after_one = self.value(id, lane(1));
                next = self.new.mux(is_narrow, after_one, next);
            }
            self.new.add_next(phi, next);
        }
        let unused = self.new.op(Op::LeadingZeros, self.columns.ilog2() + 1, &[valid]);
        let mut last_values = Vec::new();
        for id in std::mem::take(&mut self.results[scope]) {
            if let Some(&total) = totals.get(&id) {
                last_values.push((id, total));
                continue;
            }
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

//! Builds an operation of a recurrence in the form that is ready soonest.
//!
//! Values that are not on the recurrence are *early*: they can be computed in earlier cycles, so logic on them is free.

use gatecl_boards::BoardSpec;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::graph::{Graph, NodeId};
use crate::schedule::operation;

/// The rules that may follow each other.
const DEPTH: u32 = 3;

pub struct Regrouper<'b> {
    board: &'b BoardSpec,
    /// When each value on the recurrence is ready, from the start of a cycle.
    arrivals: FxHashMap<NodeId, u32>,
}

impl<'b> Regrouper<'b> {
    pub fn new(board: &'b BoardSpec) -> Self {
        Regrouper { board, arrivals: FxHashMap::default() }
    }

    pub fn add_phi(&mut self, graph: &Graph, phi: NodeId) {
        self.arrivals.insert(phi, operation(graph, phi, self.board).delay);
    }

    /// Gives the node and its arrival. The plain form is kept if it is there by the deadline.
    pub fn by_deadline(
        &mut self,
        graph: &mut Graph,
        op: &Op,
        width: u32,
        operands: &[NodeId],
        deadline: u32,
    ) -> (NodeId, u32) {
        let mut search = Search { graph, board: self.board, arrivals: &mut self.arrivals, depth: 0 };
        let mut node = search.build(op, width, operands);
        if search.arrival(node) > Some(deadline) {
            search.depth = DEPTH;
            node = search.build(op, width, operands);
        }
        (node, search.arrival(node).unwrap_or(0))
    }
}

struct Search<'a> {
    graph: &'a mut Graph,
    board: &'a BoardSpec,
    arrivals: &'a mut FxHashMap<NodeId, u32>,
    depth: u32,
}

type Choice = (NodeId, NodeId, NodeId);

impl Search<'_> {
    /// `None` for an early value.
    fn arrival(&self, id: NodeId) -> Option<u32> {
        self.arrivals.get(&id).copied()
    }

    fn plain(&mut self, op: &Op, width: u32, operands: &[NodeId]) -> NodeId {
        let (known, scope) = (self.graph.nodes.len(), self.graph.scope);
        if operands.iter().all(|&it| !self.graph.encloses(scope, self.graph[it].scope)) {
            self.graph.scope = self.graph.parent(scope);
        }
        let node = self.graph.op(op.clone(), width, operands);
        self.graph.scope = scope;
        let added: Vec<NodeId> = self.graph.ids().rev().take(self.graph.nodes.len() - known).collect();
        for id in added.into_iter().rev().chain([node]).filter(|&id| self.graph.as_op(id).is_some()) {
            let operands = self.graph.operands(id);
            let Some(latest) = operands.iter().filter_map(|it| self.arrivals.get(it)).max() else { continue };
            self.arrivals.insert(id, latest + operation(self.graph, id, self.board).delay);
        }
        node
    }

    fn build(&mut self, op: &Op, width: u32, operands: &[NodeId]) -> NodeId {
        let plain = self.plain(op, width, operands);
        if self.depth == 0 || self.arrival(plain).is_none() {
            return plain;
        }
        self.depth -= 1;
        let mut forms = vec![Some(plain)];
        match (op, operands) {
            (Op::Mux, &[select, then, otherwise]) => {
                let inverse = self.not(select);
                forms.extend(self.choices_joined((select, then, otherwise)));
                forms.extend(self.choices_joined((inverse, otherwise, then)));
            }
            (Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ult | Op::Slt, &[a, b]) => {
                let late = usize::from(self.arrival(b) > self.arrival(a));
                forms.push(self.chosen_last(op, width, [a, b], late));
                let (late, other) = (operands[late], operands[1 - late]);
                forms.push(match op {
                    Op::Sub => None,
                    Op::Eq => self.equal_to_sum(late, other),
                    Op::Ult | Op::Slt => self.sum_compared(op, a, b),
                    _ => self.reassociated(op, late, other),
                });
            }
            _ => {}
        }
        self.depth += 1;
        forms.into_iter().flatten().min_by_key(|&it| self.arrival(it)).unwrap_or(plain)
    }

    fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        let width = if matches!(op, Op::Eq | Op::Ult) { 1 } else { self.graph.width(a) };
        self.build(&op, width, &[a, b])
    }

    fn not(&mut self, a: NodeId) -> NodeId {
        self.plain(&Op::Not, self.graph.width(a), &[a])
    }

    fn mux(&mut self, select: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        self.build(&Op::Mux, self.graph.width(then), &[select, then, otherwise])
    }

    /// The two operands of such an operation, the later first.
    fn parts(&self, id: NodeId, wanted: &Op) -> Option<(NodeId, NodeId)> {
        let (op, &[a, b]) = self.graph.as_op(id)? else { return None };
        (op == wanted).then(|| if self.arrival(b) > self.arrival(a) { (b, a) } else { (a, b) })
    }

    fn as_choice(&mut self, id: NodeId) -> Option<Choice> {
        let (op, operands) = self.graph.as_op(id).map(|it| (it.0.clone(), it.1.to_vec()))?;
        let (select, then, otherwise) = match (&op, &operands[..]) {
            (Op::Mux, &[select, then, otherwise]) => return Some((select, then, otherwise)),
            (Op::ZExt | Op::SExt, &[bit]) if self.graph.width(bit) == 1 => {
                (bit, self.graph.constant(1, 1), self.graph.constant(1, 0))
            }
            (Op::ZExt | Op::SExt | Op::Slice { .. }, &[source]) => self.as_choice(source)?,
            _ => return None,
        };
        let [then, otherwise] = [then, otherwise].map(|it| self.plain(&op, self.graph.width(id), &[it]));
        Some((select, then, otherwise))
    }

    /// `(c ? a : b) + x` as `c ? a + x : b + x`.
    fn chosen_last(&mut self, op: &Op, width: u32, mut operands: [NodeId; 2], at: usize) -> Option<NodeId> {
        let (select, then, otherwise) = self.as_choice(operands[at])?;
        let [then, otherwise] = [then, otherwise].map(|it| {
            operands[at] = it;
            self.build(op, width, &operands)
        });
        Some(self.mux(select, then, otherwise))
    }

    /// `c ? a : d ? b : x` as `c || d ? (c ? a : b) : x`, with either of the inner two as `x`.
    fn choices_joined(&mut self, (select, then, otherwise): Choice) -> [Option<NodeId>; 2] {
        let Some((inner, a, b)) = self.as_choice(otherwise) else { return [None; 2] };
        [(inner, a, b), (self.not(inner), b, a)].map(|(inner, early, late)| {
            if early != then && self.arrival(late) < self.arrival(early) {
                return None;
            }
            let (either, early) = (self.binary(Op::Or, select, inner), self.mux(select, then, early));
            Some(self.plain(&Op::Mux, self.graph.width(then), &[either, early, late]))
        })
    }

    /// `(x + a) + b` as `x + (a + b)`.
    fn reassociated(&mut self, op: &Op, inner: NodeId, b: NodeId) -> Option<NodeId> {
        let (late, a) = self.parts(inner, op)?;
        let early = self.binary(op.clone(), a, b);
        Some(self.binary(op.clone(), late, early))
    }

    /// `x + a == b`, with no carry to wait for.
    fn equal_to_sum(&mut self, sum: NodeId, b: NodeId) -> Option<NodeId> {
        let width = self.graph.width(sum);
        if let Some((Op::ZExt, &[narrow])) = self.graph.as_op(sum) {
            let bits = self.graph.width(narrow);
            let [low, high] = [(0, bits), (bits, width - bits)]
                .map(|(low, bits)| self.plain(&Op::Slice { low }, bits, &[b]));
            let zero = self.graph.like(high, 0);
            let (is_equal, fits) = (self.equal_to_sum(narrow, low)?, self.binary(Op::Eq, high, zero));
            return Some(self.binary(Op::And, is_equal, fits));
        }
        let (x, a) = self.parts(sum, &Op::Add).filter(|_| width > 1)?;
        if self.arrival(a).or(self.arrival(b)).is_none() {
            let rest = self.binary(Op::Sub, b, a);
            return Some(self.binary(Op::Eq, x, rest));
        }
        // If the sum is `b`, each bit tells which carry it got, and which it gives.
        let mut gate = |op: Op, a, b| self.plain(&op, width, &[a, b]);
        let differ = gate(Op::Xor, x, a);
        let (got, both) = (gate(Op::Xor, differ, b), gate(Op::And, x, a));
        let passed = gate(Op::And, differ, got);
        let given = gate(Op::Or, both, passed);
        let (lower, zero) =
            (self.plain(&Op::Slice { low: 0 }, width - 1, &[given]), self.graph.constant(1, 0));
        let carried = self.plain(&Op::Concat, width, &[zero, lower]);
        Some(self.plain(&Op::Eq, 1, &[got, carried]))
    }

    /// `x + a < b` holds for the `x` from `-a` up to `b - a`, which may wrap around, and `b < x + a` for those beyond.
    fn sum_compared(&mut self, op: &Op, left: NodeId, right: NodeId) -> Option<NodeId> {
        let is_mirrored = self.arrival(left).is_none();
        let (sum, bound) = if is_mirrored { (right, left) } else { (left, right) };
        let (x, a) = self.parts(sum, &Op::Add)?;
        if self.arrival(a).or(self.arrival(bound)).is_some() {
            return None;
        }
        let least = self.graph.like(x, u128::from(*op == Op::Slt).checked_shl(self.graph.width(x) - 1)?);
        let (from, to) = (self.binary(Op::Sub, least, a), self.binary(Op::Sub, bound, a));
        let (before_from, wraps) = (self.binary(Op::Ult, x, from), self.binary(Op::Ult, to, from));
        let at_end = if is_mirrored { self.binary(Op::Ult, to, x) } else { self.binary(Op::Ult, x, to) };
        let inverts = self.binary(Op::Xor, before_from, wraps);
        Some(self.binary(Op::Xor, at_end, inverts))
    }
}

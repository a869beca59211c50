//! Recurrences whose steps may be taken in any order: sums, bitwise operations, minima and maxima.

use gatecl_ir::{Atomic, mask};
use gatecl_netlist::{FloatOp, Format, Op};
use rustc_hash::FxHashMap;

use crate::components::components;
use crate::graph::{Graph, Kind, NodeId, ScopeId};

/// A longer recurrence is left as it is.
const MOST_MEMBERS: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Integer(Atomic),
    /// Only where the build options allow.
    FloatSum,
}

#[derive(Clone, PartialEq)]
pub struct Term {
    pub value: NodeId,
    pub is_taken_away: bool,
    /// It counts only while each of these has this value.
    pub conditions: Vec<(NodeId, bool)>,
}

/// A phi's next value, as `op` of the phi and of terms that do not depend on it.
#[derive(Clone)]
pub struct Accumulation {
    pub op: Reduction,
    pub terms: Vec<Term>,
    /// The phi, and the nodes on the way to its next value.
    pub members: Vec<NodeId>,
}

impl Reduction {
    /// The operand that changes nothing, if the operation has one.
    pub fn identity(self, width: u32) -> Option<u128> {
        match self {
            Reduction::FloatSum | Reduction::Integer(Atomic::SMax) => Some(1 << (width - 1)),
            Reduction::Integer(Atomic::And | Atomic::UMin) => Some(mask(width)),
            Reduction::Integer(Atomic::SMin) => Some(mask(width - 1)),
            Reduction::Integer(Atomic::Exchange | Atomic::CompareExchange) => None,
            Reduction::Integer(_) => Some(0),
        }
    }

    pub fn apply(self, graph: &mut Graph, a: NodeId, b: NodeId) -> NodeId {
        let gate = match self {
            Reduction::FloatSum => Op::Float(FloatOp::Add, Format::of_width(graph.width(a))),
            Reduction::Integer(Atomic::Add) => Op::Add,
            Reduction::Integer(Atomic::Sub) => Op::Sub,
            Reduction::Integer(Atomic::And) => Op::And,
            Reduction::Integer(Atomic::Or) => Op::Or,
            Reduction::Integer(Atomic::Xor) => Op::Xor,
            Reduction::Integer(op) => {
                let order = if matches!(op, Atomic::UMin | Atomic::UMax) { Op::Ult } else { Op::Slt };
                let less = graph.compare(order, a, b);
                let is_least = matches!(op, Atomic::UMin | Atomic::SMin);
                return if is_least { graph.mux(less, a, b) } else { graph.mux(less, b, a) };
            }
        };
        graph.binary(gate, a, b)
    }

    /// What the term adds. Its nodes are in `graph`.
    pub fn operand(self, graph: &mut Graph, term: &Term) -> NodeId {
        let width = graph.width(term.value);
        let value = match (term.is_taken_away, self) {
            (false, _) => term.value,
            (true, Reduction::FloatSum) => graph.with_constant(Op::Xor, term.value, 1 << (width - 1)),
            (true, _) => graph.negate(term.value),
        };
        let counts = term.conditions.iter().fold(graph.constant(1, 1), |all, &(it, holds)| match holds {
            true => graph.and(all, it),
            false => graph.and_not(all, it),
        });
        let nothing = graph.constant(width, self.identity(width).expect("it accumulates"));
        graph.mux(counts, value, nothing)
    }
}

impl Term {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        [self.value].into_iter().chain(self.conditions.iter().map(|it| it.0))
    }

    /// Goes through them in the order of [`Term::nodes`].
    pub fn map(&self, mut map: impl FnMut(NodeId) -> NodeId) -> Term {
        let value = map(self.value);
        Term { value, conditions: self.conditions.iter().map(|it| (map(it.0), it.1)).collect(), ..*self }
    }
}

/// The members of each recurrence through a phi of the loop. That phi is the first.
pub fn recurrences(
    graph: &Graph,
    nexts: &FxHashMap<NodeId, (NodeId, NodeId)>,
    scope: ScopeId,
) -> Vec<Vec<NodeId>> {
    let nodes: Vec<NodeId> = graph.ids().filter(|&id| graph.encloses(scope, graph[id].scope)).collect();
    let edges = nodes.iter().enumerate().flat_map(|(to, id)| {
        let sources = graph.operands(*id).into_iter().chain(nexts.get(id).map(|it| it.1));
        sources.filter_map(|it| nodes.binary_search(&it).ok()).map(move |from| (from, to))
    });
    let is_own = |phi: NodeId| matches!(graph[phi].kind, Kind::Phi { .. }) && graph[phi].scope == scope;
    let own = components(nodes.len(), edges).into_iter().filter(|it| it.len() > 1 && is_own(nodes[it[0]]));
    own.map(|it| it.into_iter().map(|at| nodes[at]).collect()).collect()
}

/// For each recurrence through a phi of the loop, that phi, and its accumulation if it is one.
pub fn accumulations(graph: &Graph, scope: ScopeId) -> Vec<(NodeId, Option<Accumulation>)> {
    let nexts = graph.nexts();
    let of_recurrence = |members: Vec<NodeId>| {
        let phi = members[0];
        (phi, accumulation(graph, members, nexts[&phi].1))
    };
    recurrences(graph, &nexts, scope).into_iter().map(of_recurrence).collect()
}

fn accumulation(graph: &Graph, members: Vec<NodeId>, next: NodeId) -> Option<Accumulation> {
    let (phi, is_member) = (members[0], |id: NodeId| members.binary_search(&id).is_ok());
    let is_plain = members.len() <= MOST_MEMBERS && graph.width(phi) <= 64;
    let (mut common, mut sums) = (None, FxHashMap::from_iter([(phi, Vec::<Term>::new())]));
    for &id in &members[1..] {
        let (op, earlier, value, is_taken_away) =
            match graph.as_op(id).filter(|_| is_plain && graph[id].scope == graph[phi].scope)? {
                (Op::Ult | Op::Slt, _) => continue,
                (Op::Mux, &[select, then, otherwise]) if !is_member(select) => {
                    sums.insert(id, either(select, sums.get(&then)?, sums.get(&otherwise)?));
                    continue;
                }
                (op, &[.., a, b]) => {
                    let is_taken_away = matches!(op, Op::Sub | Op::Float(FloatOp::Sub, _));
                    let (earlier, value) = if is_member(a) || is_taken_away { (a, b) } else { (b, a) };
                    (reduction(graph, id)?, earlier, value, is_taken_away)
                }
                _ => return None,
            };
        if is_member(value) || *common.get_or_insert(op) != op {
            return None;
        }
        let term = Term { value, is_taken_away, conditions: Vec::new() };
        sums.insert(id, [sums.get(&earlier)?, &[term][..]].concat());
    }
    Some(Accumulation { op: common?, terms: sums.remove(&next)?, members })
}

fn reduction(graph: &Graph, id: NodeId) -> Option<Reduction> {
    Some(Reduction::Integer(match graph.as_op(id)? {
        (Op::Float(FloatOp::Add | FloatOp::Sub, _), _) => {
            return graph.header.reorders_sums.then_some(Reduction::FloatSum);
        }
        (Op::Add | Op::Sub, _) => Atomic::Add,
        (Op::And, _) => Atomic::And,
        (Op::Or, _) => Atomic::Or,
        (Op::Xor, _) => Atomic::Xor,
        (Op::Mux, &[select, a, b]) => match graph.as_op(select)? {
            (Op::Ult, compared) if compared == [a, b] => Atomic::UMin,
            (Op::Ult, compared) if compared == [b, a] => Atomic::UMax,
            (Op::Slt, compared) if compared == [a, b] => Atomic::SMin,
            (Op::Slt, compared) if compared == [b, a] => Atomic::SMax,
            _ => return None,
        },
        _ => return None,
    }))
}

/// The terms of a choice between two sums.
fn either(select: NodeId, then: &[Term], otherwise: &[Term]) -> Vec<Term> {
    let shared = then.iter().zip(otherwise).take_while(|it| it.0 == it.1).count();
    let own = [(then, true), (otherwise, false)].into_iter().flat_map(|(terms, holds)| {
        terms[shared..]
            .iter()
            .map(move |it| Term { conditions: [&it.conditions[..], &[(select, holds)]].concat(), ..*it })
    });
    then[..shared].iter().cloned().chain(own).collect()
}

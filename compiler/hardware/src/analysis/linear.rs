//! Offsets as sums, to tell which accesses are neighbours and which never meet.
//!
//! Sums are modulo 2³². That is exact for accesses that pass their bounds checks, whichever way
//! the source mixed `int`, `uint` and `size_t`.

use cranelift_entity::PrimaryMap;
use gatecl_ir::mask;
use gatecl_netlist::Op;

use crate::graph::{Graph, NodeId};

/// Past this, a sum counts as one unknown.
const MOST_TERMS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// Nodes and their factors, in the order of the nodes.
    pub terms: Vec<(NodeId, i32)>,
    pub constant: i32,
}

impl Linear {
    pub fn plus(&self, other: &Linear, factor: i32) -> Linear {
        let mut terms = self.terms.clone();
        for &(id, times) in &other.terms {
            let times = times.wrapping_mul(factor);
            match terms.binary_search_by_key(&id, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(times),
                Err(at) => terms.insert(at, (id, times)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Linear { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }

    pub fn times(&self, factor: i32) -> Linear {
        Linear::default().plus(self, factor)
    }
}

/// The sum for each node of a graph.
pub struct Linears<'g> {
    graph: &'g Graph,
    sums: PrimaryMap<NodeId, Linear>,
}

impl<'g> Linears<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let mut all = Linears { graph, sums: PrimaryMap::with_capacity(graph.nodes.len()) };
        for id in graph.ids() {
            let sum = all.expand(id).filter(|sum| sum.terms.len() <= MOST_TERMS);
            all.sums.push(sum.unwrap_or_else(|| Linear { terms: vec![(id, 1)], constant: 0 }));
        }
        all
    }

    pub fn of(&self, id: NodeId) -> &Linear {
        &self.sums[id]
    }

    fn expand(&self, id: NodeId) -> Option<Linear> {
        let graph = self.graph;
        let (op, args) = graph.as_op(id).filter(|_| graph.width(id) >= 32)?;
        let second = args.get(1).and_then(|&arg| graph.value(arg));
        let known_zeros = || mask(graph[args[0]].trailing_zeros);
        Some(match op {
            Op::Const(bits) => Linear { terms: Vec::new(), constant: bits.word(0) as i32 },
            Op::Add => self.of(args[0]).plus(self.of(args[1]), 1),
            Op::Or if second? <= known_zeros() => self.of(args[0]).plus(self.of(args[1]), 1),
            Op::Sub => self.of(args[0]).plus(self.of(args[1]), -1),
            Op::Not => Linear { terms: Vec::new(), constant: -1 }.plus(self.of(args[0]), -1),
            Op::Mul { .. } => self.of(args[0]).times(second? as i32),
            Op::Shl => self.of(args[0]).times(1i32.checked_shl(graph.amount(args[1])?).unwrap_or(0)),
            Op::And if (second? | known_zeros()) as u32 == u32::MAX => self.of(args[0]).clone(),
            Op::ZExt | Op::SExt | Op::Slice { low: 0 } if graph.width(args[0]) >= 32 => {
                self.of(args[0]).clone()
            }
            _ => return None,
        })
    }
}

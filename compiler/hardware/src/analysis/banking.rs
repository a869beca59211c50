//! Where accesses lie in a round of banks, from the low bits of their offsets.

use gatecl_ir::{Banks, mask};
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::Linear;
use crate::graph::{Graph, NodeId};

/// Past this many operations, a value counts as one unknown.
const DEEPEST: u32 = 24;

/// Offsets as sums modulo a power of two, which see through masks such as `(i + 3) & 7`.
pub struct LowBits<'g> {
    graph: &'g Graph,
    sums: FxHashMap<(NodeId, u32), Linear>,
}

/// An access that can be in one of several banks. Those of one `class` move from bank to bank together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Rotation {
    pub class: Linear,
    /// How many banks it can be in, and its place among them while the class's terms are 0.
    pub places: u32,
    pub place: u32,
}

impl<'g> LowBits<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        LowBits { graph, sums: FxHashMap::default() }
    }

    /// For an access so many bytes past `offset`.
    pub fn rotation(&mut self, offset: NodeId, past: u32, splits: &[Banks]) -> Option<Rotation> {
        let &[Banks { count, stride }] = splits else { return None };
        let round = Some(count * stride).filter(|it| it.is_power_of_two())?;
        let mut class = self.of(offset, round.ilog2(), DEEPEST);
        let zeros =
            class.terms.iter().map(|it| it.1.trailing_zeros() + self.graph[it.0].trailing_zeros).min();
        let step = zeros.map_or(round, |it| 1 << it).max(stride);
        let constant = (class.constant as u32 + past) % round;
        class.constant = (constant % step) as i32;
        Some(Rotation { class, places: round / step, place: constant / step })
    }

    fn of(&mut self, id: NodeId, bits: u32, depth: u32) -> Linear {
        if let Some(known) = self.sums.get(&(id, bits)) {
            return known.clone();
        }
        let unknown = || Linear { terms: vec![(id, 1)], constant: 0 };
        let mut sum = depth.checked_sub(1).and_then(|it| self.expand(id, bits, it)).unwrap_or_else(unknown);
        let low = mask(bits) as i32;
        sum.constant &= low;
        sum.terms.iter_mut().for_each(|it| it.1 &= low);
        sum.terms.retain(|it| it.1.trailing_zeros() + self.graph[it.0].trailing_zeros < bits);
        self.sums.insert((id, bits), sum.clone());
        sum
    }

    fn expand(&mut self, id: NodeId, bits: u32, depth: u32) -> Option<Linear> {
        let graph = self.graph;
        let (op, args) = graph.as_op(id).filter(|_| graph.width(id) >= bits && bits > 0)?;
        let number = |constant: u128| Linear { terms: Vec::new(), constant: constant as i32 };
        let second = args.get(1).and_then(|&it| graph.value(it)).map(|it| it & mask(bits));
        let known_zeros = || mask(graph[args[0]].trailing_zeros.min(bits));
        let mut of = |at: usize, bits: u32| self.of(args[at], bits, depth);
        Some(match op {
            Op::Const(_) => number(graph.value(id)?),
            Op::Add => of(0, bits).plus(&of(1, bits), 1),
            Op::Sub => of(0, bits).plus(&of(1, bits), -1),
            Op::Not => number(u128::MAX).plus(&of(0, bits), -1),
            Op::Or if second? <= known_zeros() => of(0, bits).plus(&number(second?), 1),
            Op::Xor if second? & mask(bits - 1) == 0 => of(0, bits).plus(&number(second?), 1),
            Op::And if second? | known_zeros() == mask(bits) => of(0, bits),
            Op::Mul { .. } if graph.width(args[0]) >= bits => {
                of(0, bits.saturating_sub(second?.trailing_zeros())).times(second? as i32)
            }
            Op::Shl => {
                let by = graph.amount(args[1])?.min(bits);
                of(0, bits - by).times(1 << by)
            }
            Op::ZExt | Op::SExt | Op::Slice { low: 0 } if graph.width(args[0]) >= bits => of(0, bits),
            _ => return None,
        })
    }
}

//! Finds the lanes of a wide design again, so that each operator is computed once for all its instances, as a vector.
//!
//! It starts at values that are stored or joined side by side, and follows their operands for as long as those are
//! alike. Whatever is not alike is computed lane by lane, so no result depends on what it finds.

use gatecl_netlist::{FloatOp, Op};
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::{Expr, Lanewise, Place, Value, lane_bits};

const FEWEST_LANES: usize = 4;
const MOST_LANES: usize = 16;
/// How many operators deep it follows them, which bounds its stack.
const DEEPEST: u32 = 300;

impl Graph {
    fn expr(&self, value: Value) -> &Expr {
        &self.values[value.0 as usize].expr
    }

    /// Whether they have the same operator and widths, and so do their operands to this depth.
    fn are_alike(&self, a: Value, b: Value, depth: u32) -> bool {
        self.width(a) == self.width(b)
            && match (self.expr(a), self.expr(b)) {
                _ if a == b => true,
                (Expr::Load(a), Expr::Load(b)) => (a.index, a.stride) == (b.index, b.stride),
                (Expr::Op(Op::Const(_), _), Expr::Op(Op::Const(_), _)) => true,
                (Expr::Op(Op::Slice { low }, these), Expr::Op(Op::Slice { low: other }, those)) => {
                    these == those || low == other && self.width(these[0]) == self.width(those[0])
                }
                (Expr::Op(op, these), Expr::Op(other, those))
                    if op == other && these.len() == those.len() =>
                {
                    let match_up = |(&a, &b): (&Value, &Value)| match depth {
                        0 => self.width(a) == self.width(b),
                        _ => self.are_alike(a, b, depth - 1),
                    };
                    these.iter().zip(those).all(match_up)
                }
                _ => false,
            }
    }

    /// Cuts values of one lane's size into those that become one vector, and single ones. Each fills whole words.
    pub fn runs(&self, values: &[Value]) -> Vec<std::ops::Range<usize>> {
        let (mut runs, mut start) = (Vec::new(), 0);
        while let Some(&first) = values.get(start) {
            let bits = self.width(first).min(64).next_power_of_two().max(8) as usize;
            let alike = values[start..]
                .iter()
                .take(MOST_LANES)
                .take_while(|&&it| self.are_alike(first, it, 0))
                .count();
            let whole = alike * bits / 64 * 64 / bits;
            let count = if whole >= FEWEST_LANES && self.width(first) <= 64 { whole } else { 1 };
            runs.push(start..start + count);
            start += count;
        }
        runs
    }

    /// A concatenation of many whole lanes, or of many single bits.
    pub fn packed_concat(&mut self, parts: &[Value]) -> Option<Value> {
        let width = self.width(parts[0]);
        let is_computed =
            |&it: &Value| self.as_op(it).is_some_and(|it| !matches!(it.0, Op::Const(_) | Op::Slice { .. }));
        let suits = parts.len() >= FEWEST_LANES
            && (width == 1 && parts.len() >= 2 * FEWEST_LANES || width <= 64 && width == lane_bits(width))
            && parts.iter().all(|&it| self.width(it) == width && (width > 1 || is_computed(&it)));
        let piece = |lanes: &[Value]| match (self.pack(lanes), width) {
            (vector, 1) => self.define(lanes.len() as u32, Expr::Mask([vector])),
            (vector, _) => vector,
        };
        let pieces: Vec<Value> = suits.then(|| parts.chunks(MOST_LANES).map(piece).collect())?;
        Some(self.joined(&pieces))
    }

    fn joined(&mut self, parts: &[Value]) -> Value {
        match parts {
            [only] => *only,
            _ => self.plain(Op::Concat, parts.iter().map(|&it| self.width(it)).sum(), parts),
        }
    }

    /// The vector of values that have one width, of 64 bits at most.
    pub fn pack(&mut self, lanes: &[Value]) -> Value {
        self.pack_within(DEEPEST, lanes)
    }

    fn pack_within(&mut self, depth: u32, lanes: &[Value]) -> Value {
        if let Some(&known) = self.packs.get(lanes) {
            return known;
        }
        let bits = lane_bits(self.width(lanes[0]));
        let vector = if lanes.iter().all(|&it| it == lanes[0]) {
            let lane = self.resize(lanes[0], bits);
            if lanes.len() == 1 {
                lane
            } else {
                self.plain(Op::Replicate, bits * lanes.len() as u32, &[lane])
            }
        } else if let Some(vector) =
            self.adjacent(lanes).or_else(|| self.lanewise(depth.checked_sub(1)?, lanes))
        {
            vector
        } else {
            let goes_on = |a: &Value, b: &Value| match self.expr(*a) {
                Expr::Load(_) => self.follows(*a, *b),
                _ => self.are_alike(*a, *b, 0),
            };
            let runs = lanes.chunk_by(|a, b| a == b || goes_on(a, b));
            let is_packed = |run: &[Value]| (FEWEST_LANES..lanes.len()).contains(&run.len());
            let runs: Vec<&[Value]> =
                runs.flat_map(|run| run.chunks(if is_packed(run) { run.len() } else { 1 })).collect();
            let parts: Vec<Value> = runs.into_iter().map(|run| self.pack_within(depth, run)).collect();
            self.joined(&parts)
        };
        self.packs.insert(lanes.into(), vector);
        vector
    }

    /// Whether the second is loaded from right behind the first.
    fn follows(&self, first: Value, second: Value) -> bool {
        let (&Expr::Load(place), &Expr::Load(next)) = (self.expr(first), self.expr(second)) else {
            return false;
        };
        next == Place { offset: place.offset + lane_bits(self.width(first)) as usize / 8, ..place }
    }

    /// Lanes that lie side by side already: in the state, or in one word.
    fn adjacent(&mut self, lanes: &[Value]) -> Option<Value> {
        let (width, count) = (self.width(lanes[0]), lanes.len() as u32);
        match self.expr(lanes[0]) {
            &Expr::Load(place) if lanes.windows(2).all(|it| self.follows(it[0], it[1])) => {
                Some(self.load_part(place, 0, lane_bits(width) * count))
            }
            Expr::Op(Op::Slice { low }, word) => {
                let (low, word) = (*low, word[0]);
                let is_next = |(at, &lane): (u32, &Value)| {
                    self.as_op(lane) == Some((&Op::Slice { low: low + at * width }, &[word]))
                };
                (0..).zip(lanes).all(is_next).then_some(())?;
                let all = self.slice(word, low, width * count);
                match width {
                    1 => Some(self.spread(all)),
                    _ => (width == lane_bits(width)).then_some(all),
                }
            }
            _ => None,
        }
    }

    /// A lane for each bit.
    fn spread(&mut self, mask: Value) -> Value {
        let count = self.width(mask);
        let (word, bits) = (self.pack(&vec![mask; count as usize]), (0..count).map(|at| 1 << at));
        let bits: Vec<Value> = bits.map(|bit| self.constant(count, bit)).collect();
        let bits = self.pack(&bits);
        let own = self.in_lanes(Op::And, count, count, &[(word, count), (bits, count)]);
        self.in_lanes(Op::Eq, count, 1, &[(own, count), (bits, count)])
    }

    fn in_lanes(&mut self, op: Op, count: u32, width: u32, operands: &[(Value, u32)]) -> Value {
        let (vectors, operands) = operands.iter().copied().unzip();
        self.define(
            lane_bits(width) * count,
            Expr::Lanes(Lanewise { op, count, width, operands }.into(), vectors),
        )
    }

    fn lanewise(&mut self, depth: u32, lanes: &[Value]) -> Option<Value> {
        let (op, model) = self
            .as_op(lanes[0])
            .map(|(op, operands)| (op.clone(), SmallVec::<[Value; 3]>::from(operands)))?;
        let has_instruction = match op {
            Op::Float(op, _) => {
                !matches!(op, FloatOp::Convert | FloatOp::FromInt { .. } | FloatOp::ToInt { .. })
            }
            Op::Const(_)
            | Op::Div { .. }
            | Op::Rem { .. }
            | Op::Extract { .. }
            | Op::LeadingZeros
            | Op::CountOnes => false,
            Op::Replicate => self.width(model[0]) == 1,
            _ => model.len() <= 3,
        };
        let commutes = matches!(op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Eq | Op::Mul { .. });
        let mut columns = vec![Vec::new(); model.len()];
        for &lane in lanes {
            let (own, operands) =
                self.as_op(lane).filter(|_| has_instruction && self.are_alike(lanes[0], lane, 0))?;
            let likeness = |a: Value, b: Value| 2 * u32::from(a == b) + u32::from(self.are_alike(a, b, 1));
            let is_swapped = commutes
                && self.width(model[0]) == self.width(model[1])
                && likeness(model[0], operands[1]) + likeness(model[1], operands[0])
                    > likeness(model[0], operands[0]) + likeness(model[1], operands[1]);
            (*own == op).then_some(())?;
            for (at, column) in columns.iter_mut().enumerate() {
                column.push(operands[if is_swapped { 1 - at } else { at }]);
            }
        }
        model.iter().all(|&it| self.width(it) <= 64).then_some(())?;
        let operands: Vec<_> =
            columns.iter().map(|it| (self.pack_within(depth, it), self.width(it[0]))).collect();
        Some(self.in_lanes(op, lanes.len() as u32, self.width(lanes[0]), &operands))
    }
}

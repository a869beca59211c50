//! Strength reduction: multiplying and dividing without a multiplier or a divider where a constant allows.

use gatecl_ir::{Remark, mask};
use gatecl_netlist::Op;

use super::{Graph, NodeId};

/// A product with more terms than this is cheaper in a DSP.
const MOST_TERMS: usize = 3;

/// The number as the fewest powers of two, each added or (if `true`) taken away.
fn terms(mut number: i128) -> Vec<(bool, u32)> {
    let mut terms = Vec::new();
    while number != 0 {
        let power = number.trailing_zeros();
        let negative = number >> power & 3 == 3;
        number += if negative { 1 << power } else { -(1 << power) };
        terms.push((negative, power));
    }
    terms.sort();
    terms
}

impl Graph {
    pub fn multiply(&mut self, a: NodeId, b: NodeId, width: u32, signed: bool) -> NodeId {
        let (a, b) = if self.value(a).is_some() { (b, a) } else { (a, b) };
        let Some(terms) = self.signed_value(b, signed).map(terms).filter(|it| it.len() <= MOST_TERMS) else {
            return self.op(Op::Mul { signed }, width, &[a, b]);
        };
        let (a, zero) = (self.extend(a, width, signed), self.constant(width, 0));
        terms.into_iter().fold(zero, |sum, (negative, power)| {
            let term = self.shifted_left(a, power, width);
            self.binary(if negative { Op::Sub } else { Op::Add }, sum, term)
        })
    }

    /// The quotient or the remainder, as wide as the operands.
    pub fn divide(&mut self, a: NodeId, b: NodeId, signed: bool, remainder: bool) -> NodeId {
        let width = self.width(a);
        // LLVM makes one division of those by two constants.
        let choice = self.as_op(b).filter(|it| *it.0 == Op::ZExt).map_or(b, |it| it.1[0]);
        if let Some((Op::Mux, &[select, then, otherwise])) = self.as_op(choice)
            && self.value(then).and(self.value(otherwise)).is_some()
        {
            let divisors = [then, otherwise].map(|it| self.resize(it, width));
            let [then, otherwise] = divisors.map(|it| self.divide(a, it, signed, remainder));
            return self.mux(select, then, otherwise);
        }
        let Some(divisor) =
            self.signed_value(b, signed).filter(|&it| it != 0 && width <= 64 && it.abs() < 1 << 62)
        else {
            return self.binary(if remainder { Op::Rem { signed } } else { Op::Div { signed } }, a, b);
        };
        self.remarks.insert(Remark::ConstantDivision);
        let negative = if signed { self.sign(a) } else { self.constant(1, 0) };
        let (magnitude, by) = (self.negate_if(negative, a), divisor.unsigned_abs());
        if remainder && by.is_power_of_two() {
            let rest = self.with_constant(Op::And, magnitude, by - 1);
            return self.negate_if(negative, rest);
        }
        let quotient = self.divide_magnitude(magnitude, by);
        if remainder {
            let by = self.constant(width, by);
            let taken = self.multiply(quotient, by, width, false);
            let rest = self.binary(Op::Sub, magnitude, taken);
            return self.negate_if(negative, rest);
        }
        let flipped = if divisor < 0 { self.not(negative) } else { negative };
        let quotient = self.resize(quotient, width);
        self.negate_if(flipped, quotient)
    }

    /// By a reciprocal that is rounded up, and exact for every dividend of this width.
    fn divide_magnitude(&mut self, a: NodeId, by: u128) -> NodeId {
        let width = self.width(a);
        let shift = by.next_power_of_two().ilog2();
        if by.is_power_of_two() {
            return self.slice(a, shift, width - shift);
        }
        let reciprocal = self.constant(width + 1, mask(width + shift) / by + 1);
        let product = self.op(Op::Mul { signed: false }, 2 * width + 1, &[a, reciprocal]);
        self.slice(product, width + shift, width + 1 - shift)
    }

    fn signed_value(&self, id: NodeId, signed: bool) -> Option<i128> {
        let spare = 128 - Some(self.width(id)).filter(|&width| width <= 96)?;
        let value = self.value(id)? as i128;
        Some(if signed { value << spare >> spare } else { value })
    }
}

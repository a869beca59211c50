//! The meaning of every operator. Engines, folding and gate-level bodies all answer to this.
//!
//! Operands are those of a verified netlist, with zeros above their widths. So are results.

mod float;
mod wide;

use smallvec::{SmallVec, smallvec};

use crate::{Bits, Op, mask};

/// An operand of any width. Words are least significant first, and missing ones are zero.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    pub words: &'a [u64],
    pub width: u32,
}

fn signed((value, width): (u64, u32)) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}

impl Op {
    /// For when the result and every operand, given as value and width, have 64 bits at most.
    #[inline]
    pub fn evaluate_narrow(&self, width: u32, operands: &[(u64, u32)]) -> u64 {
        let at = |index: usize| operands[index].0;
        let signed_at = |index: usize| signed(operands[index]);
        let down = |amount: u64| if amount < 64 { at(0) >> amount } else { 0 };
        let value = match *self {
            Op::Const(ref bits) => bits.word(0),
            Op::Not => !at(0),
            Op::And => at(0) & at(1),
            Op::Or => at(0) | at(1),
            Op::Xor => at(0) ^ at(1),
            Op::Add => at(0).wrapping_add(at(1)),
            Op::Sub => at(0).wrapping_sub(at(1)),
            Op::Mul { signed: false } => at(0).wrapping_mul(at(1)),
            Op::Mul { signed: true } => signed_at(0).wrapping_mul(signed_at(1)) as u64,
            Op::Div { signed: false } => at(0).checked_div(at(1)).unwrap_or(u64::MAX),
            Op::Div { signed: true } if at(1) == 0 => (if signed_at(0) < 0 { 1 } else { -1i64 }) as u64,
            Op::Div { signed: true } => signed_at(0).wrapping_div(signed_at(1)) as u64,
            Op::Rem { .. } if at(1) == 0 => at(0),
            Op::Rem { signed: false } => at(0) % at(1),
            Op::Rem { signed: true } => signed_at(0).wrapping_rem(signed_at(1)) as u64,
            Op::Shl if at(1) < 64 => at(0) << at(1),
            Op::Shl => 0,
            Op::LShr => down(at(1)),
            Op::AShr => (signed_at(0) >> at(1).min(63)) as u64,
            Op::Eq => (at(0) == at(1)).into(),
            Op::Ult => (at(0) < at(1)).into(),
            Op::Slt => (signed_at(0) < signed_at(1)).into(),
            Op::Mux => at(2 - at(0) as usize),
            Op::Slice { low } => at(0) >> low,
            Op::Extract { stride } => down(at(1).saturating_mul(stride.into())),
            Op::Concat => {
                operands.iter().rev().fold(0u64, |high, &(low, width)| high.unbounded_shl(width) | low)
            }
            Op::Replicate => at(0) * (mask(width) / mask(operands[0].1)),
            Op::ZExt => at(0),
            Op::SExt => signed_at(0) as u64,
            Op::LeadingZeros => (at(0).leading_zeros() - (64 - operands[0].1)).into(),
            Op::CountOnes => at(0).count_ones().into(),
            Op::Float(op, format) => float::evaluate(op, format, width, operands),
        };
        value & mask(width)
    }

    /// Fills `result`, which has `width.div_ceil(64)` words.
    pub fn evaluate(&self, width: u32, operands: &[Value<'_>], result: &mut [u64]) {
        if width <= 64 && operands.iter().all(|operand| operand.width <= 64) {
            let operands: SmallVec<[_; 8]> = operands.iter().map(|it| (it.word(0), it.width)).collect();
            result[0] = self.evaluate_narrow(width, &operands);
        } else {
            wide::evaluate(self, width, operands, result);
        }
    }

    /// The result for constant operands.
    pub fn fold(&self, width: u32, operands: &[Value<'_>]) -> Bits {
        let mut result: SmallVec<[u64; 2]> = smallvec![0; width.div_ceil(64) as usize];
        self.evaluate(width, operands, &mut result);
        Bits::from_words(&result)
    }
}

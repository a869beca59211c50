//! What integer operations give for known operands.

use crate::{Binary, Cast, Compare, Kernel, Op, Type, Unary, Value};

/// The lowest `bits` bits set.
pub fn mask(bits: u32) -> u128 {
    u128::MAX.checked_shr(128 - bits.min(128)).unwrap_or(0)
}

/// Reads the lowest `bits` bits as a signed number.
pub fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

impl Binary {
    /// `None` for floats, and where any value would do.
    pub fn evaluate(self, a: u128, b: u128, bits: u32) -> Option<u128> {
        let (sa, sb) = (signed(a, bits), signed(b, bits));
        let shift = (b < bits.into()).then_some(b as u32);
        let result = match self {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::UDiv => a.checked_div(b)?,
            Binary::SDiv => sa.checked_div(sb)? as u128,
            Binary::URem => a.checked_rem(b)?,
            Binary::SRem => sa.checked_rem(sb)? as u128,
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Shl => a << shift?,
            Binary::LShr => a >> shift?,
            Binary::AShr => (sa >> shift?) as u128,
            Binary::UMin => a.min(b),
            Binary::UMax => a.max(b),
            Binary::SMin => sa.min(sb) as u128,
            Binary::SMax => sa.max(sb) as u128,
            _ => return None,
        };
        Some(result & mask(bits))
    }
}

impl Compare {
    /// `None` for floats.
    pub fn evaluate(self, a: u128, b: u128, bits: u32) -> Option<bool> {
        Some(match self {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Ult => a < b,
            Compare::Ule => a <= b,
            Compare::Slt => signed(a, bits) < signed(b, bits),
            Compare::Sle => signed(a, bits) <= signed(b, bits),
            Compare::Float { .. } => return None,
        })
    }
}

impl Kernel {
    /// The result of an integer operation, if `known` gives all the operands that it needs.
    pub fn evaluate(&self, op: &Op, ty: Type, mut known: impl FnMut(Value) -> Option<u128>) -> Option<u128> {
        let bits = ty.bits();
        match *op {
            Op::Const(value) => Some(value),
            Op::Binary(binary, a, b, _) => binary.evaluate(known(a)?, known(b)?, bits),
            Op::Compare(compare, a, b) => {
                compare.evaluate(known(a)?, known(b)?, self[a].ty.bits()).map(u128::from)
            }
            Op::Unary(Unary::Abs, a) => Some(signed(known(a)?, bits).unsigned_abs() & mask(bits)),
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::Bits, a) => Some(known(a)? & mask(bits)),
            Op::Cast(Cast::SExt, a) => Some(signed(known(a)?, self[a].ty.bits()) as u128 & mask(bits)),
            Op::Select { condition, then, otherwise } => {
                let chosen = if known(condition)? == 1 { then } else { otherwise };
                known(chosen)
            }
            _ => None,
        }
    }
}

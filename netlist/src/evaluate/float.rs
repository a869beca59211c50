//! Float operators by the host's instructions. Hosts differ in NaNs, so those are chosen here.

use super::signed;
use crate::{FloatOp, Format, Rounding, mask};

macro_rules! in_format {
    ($name:ident, $float:ty, $word:ty) => {
        #[inline]
        fn $name(op: FloatOp, width: u32, operands: &[(u64, u32)]) -> u64 {
            const QUIET: $word = 1 << (<$float>::MANTISSA_DIGITS - 2);
            let at = |index: usize| <$float>::from_bits(operands[index].0 as $word);
            let result = match op {
                FloatOp::Add => at(0) + at(1),
                FloatOp::Sub => at(0) - at(1),
                FloatOp::Mul => at(0) * at(1),
                FloatOp::Div => at(0) / at(1),
                FloatOp::Sqrt => at(0).sqrt(),
                FloatOp::Fma => at(0).mul_add(at(1), at(2)),
                FloatOp::Round(Rounding::Down) => at(0).floor(),
                FloatOp::Round(Rounding::Up) => at(0).ceil(),
                FloatOp::Round(Rounding::TowardsZero) => at(0).trunc(),
                FloatOp::Round(Rounding::NearestEven) => at(0).round_ties_even(),
                FloatOp::FromInt { signed: true } => signed(operands[0]) as $float,
                FloatOp::FromInt { signed: false } => operands[0].0 as $float,
                FloatOp::ToInt { signed: false } => return (at(0) as u64).min(mask(width)),
                FloatOp::ToInt { signed: true } => {
                    let most = (mask(width) >> 1) as i64;
                    return (at(0) as i64).clamp(!most, most) as u64;
                }
                FloatOp::Compare { less, equal, greater, unordered } => {
                    let pick = |order| [less, equal, greater][(order as i8 + 1) as usize];
                    return at(0).partial_cmp(&at(1)).map_or(unordered, pick).into();
                }
                FloatOp::Convert => return convert(operands[0]),
            };
            if !result.is_nan() {
                return result.to_bits().into();
            }
            let first = (0..operands.len()).map(at).find(|operand| operand.is_nan());
            (first.unwrap_or(<$float>::NEG_INFINITY).to_bits() | QUIET).into()
        }
    };
}
in_format!(single, f32, u32);
in_format!(double, f64, u64);

/// A NaN keeps its sign and the top of its payload.
fn convert((bits, width): (u64, u32)) -> u64 {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match width {
        32 if single.is_nan() => bits >> 31 << 63 | 0x7ff8 << 48 | (bits & mask(23)) << 29,
        32 => f64::from(single).to_bits(),
        _ if double.is_nan() => bits >> 63 << 31 | 0x7fc0 << 16 | bits >> 29 & mask(23),
        _ => (double as f32).to_bits().into(),
    }
}

#[inline]
pub(super) fn evaluate(op: FloatOp, format: Format, width: u32, operands: &[(u64, u32)]) -> u64 {
    match format {
        Format::Single => single(op, width, operands),
        Format::Double => double(op, width, operands),
    }
}

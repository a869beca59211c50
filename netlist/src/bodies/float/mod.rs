//! IEEE 754 operators, for any format.

mod arithmetic;
mod conversion;
mod number;

use self::number::{Float, Layout};
use super::shift::any_set;
use crate::{FloatOp, Format, Signal};

pub(super) fn body<'c>(op: FloatOp, format: Format, width: u32, operands: &[Signal<'c>]) -> Signal<'c> {
    let layout = Layout::of(format.width());
    let at = |index: usize| Float::new(operands[index]);
    match op {
        FloatOp::Add => arithmetic::add(at(0), at(1), false),
        FloatOp::Sub => arithmetic::add(at(0), at(1), true),
        FloatOp::Mul => arithmetic::multiply(at(0), at(1)),
        FloatOp::Div => arithmetic::divide(at(0), at(1)),
        FloatOp::Sqrt => arithmetic::square_root(at(0)),
        FloatOp::Fma => arithmetic::multiply_add(at(0), at(1), at(2)),
        FloatOp::Compare { less, equal, greater, unordered } => {
            compare(at(0), at(1), [less, equal, greater, unordered])
        }
        FloatOp::Round(rounding) => conversion::round(at(0), rounding),
        FloatOp::FromInt { signed } => conversion::from_integer(operands[0], signed, layout),
        FloatOp::ToInt { signed } => conversion::to_integer(at(0), signed, width),
        FloatOp::Convert => conversion::convert(at(0), layout),
    }
}

fn compare<'c>(a: Float<'c>, b: Float<'c>, wanted: [bool; 4]) -> Signal<'c> {
    let [less, equal, greater, unordered] = wanted.map(|it| a.bits.circuit.bit(it));
    let same = a.bits.equals(b.bits) | !any_set(a.magnitude() | b.magnitude());
    let below = (a.sign() ^ b.sign()).mux(a.sign(), a.magnitude().below(b.magnitude()) ^ a.sign());
    (a.is_nan() | b.is_nan()).mux(unordered, same.mux(equal, below.mux(less, greater)))
}

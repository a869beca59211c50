//! Between floats and integers, and between formats.

use super::number::{Exact, Float, Layout, Special};
use crate::bodies::integer::{leading_zeros, negate_if, sign};
use crate::bodies::shift::{self, any_set, raised, top};
use crate::{Rounding, Signal};

pub(super) fn round(a: Float<'_>, rounding: Rounding) -> Signal<'_> {
    let (circuit, layout, magnitude) = (a.bits.circuit, a.layout, a.magnitude());
    let one = layout.bias() << layout.fraction;
    let whole_bits = a.exponent_field().plus(layout.bias().wrapping_neg());
    let mask = shift::right(circuit.ones(layout.fraction), whole_bits).0.resize(magnitude.width());
    // What to add before cutting, and whether a number below 1 becomes 1.
    let outwards = |away| (Signal::mux(away, mask, mask.like(0)), away & !a.is_zero());
    let (push, becomes_one) = match rounding {
        Rounding::Down => outwards(a.sign()),
        Rounding::Up => outwards(!a.sign()),
        Rounding::TowardsZero => outwards(circuit.bit(false)),
        Rounding::NearestEven => {
            let below_half = mask.above(1).resize(mask.width());
            let odd = any_set(magnitude.above(1).resize(mask.width()) & (mask ^ below_half));
            let above_half = magnitude.like(one - (1 << layout.fraction)).below(magnitude);
            (odd.mux(mask ^ below_half, below_half), above_half)
        }
    };
    let quiet = raised(a.is_nan(), layout.fraction - 1).resize(mask.width());
    let small = a.exponent_field().below(whole_bits.like(layout.bias()));
    let rounded =
        small.mux(becomes_one.mux(mask.like(one), mask.like(0)), (magnitude + push) & !mask | quiet);
    circuit.concat(&[rounded, a.sign()])
}

pub(super) fn from_integer(value: Signal<'_>, signed: bool, layout: Layout) -> Signal<'_> {
    let (circuit, width) = (value.circuit, value.width());
    let (sign, never) = (sign(value) & circuit.bit(signed), circuit.bit(false));
    let magnitude = negate_if(value, sign);
    let exponent = circuit.constant(layout.exponent + 2, layout.bias() + u128::from(width) - 1);
    let (word, zeros) = (magnitude.resize(width + 1), leading_zeros(magnitude));
    let special = Special { chosen: never, sign, fraction: circuit.constant(layout.fraction, 0) };
    Exact { sign, exponent, word, zeros, sticky: never, may_underflow: false }.pack(layout, special)
}

pub(super) fn to_integer(a: Float<'_>, signed: bool, width: u32) -> Signal<'_> {
    let (circuit, field) = (a.bits.circuit, a.exponent_field());
    let highest = a.layout.bias() + u128::from(width) - 1;
    let distance = (field.like(highest) - field).resize(width.next_power_of_two().ilog2().max(1));
    let magnitude = shift::right(top(a.significand(), width), distance).0;
    let (value, limit) = if signed {
        let most = magnitude.like((1 << (width - 1)) - 1);
        (negate_if(magnitude, a.sign()), most ^ a.sign().replicate(width))
    } else {
        (magnitude, circuit.ones(width))
    };
    let saturated = !field.below(field.like(highest + u128::from(!signed)));
    let zero = a.is_nan() | field.below(field.like(a.layout.bias())) | a.sign() & circuit.bit(!signed);
    zero.mux(value.like(0), saturated.mux(limit, value))
}

pub(super) fn convert(a: Float<'_>, to: Layout) -> Signal<'_> {
    let (from, sign) = (a.layout, a.sign());
    let narrows = to.fraction < from.fraction;
    let exponent = a.exponent().resize(from.exponent.max(to.exponent) + 2);
    let exponent = exponent.plus(to.bias().wrapping_sub(from.bias()));
    let zeros = if narrows { sign.like(0) } else { leading_zeros(a.significand()) };
    let special = Special::of(&[a], sign.like(0), a.is_special(), sign);
    let special = Special { fraction: top(special.fraction, to.fraction), ..special };
    let word = a.significand().resize(from.precision() + 1);
    Exact { sign, exponent, word, zeros, sticky: sign.like(0), may_underflow: narrows }.pack(to, special)
}

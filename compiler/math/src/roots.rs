//! Roots. The exponent is divided, and its remainder chooses a part of the table.

use gatecl_netlist::Signal;

use crate::fixed::{Fixed, signed_like};
use crate::float::{Float, Unrounded, plus};
use crate::polynomial::polynomial;

fn in_octave<'c>(significand: Fixed<'c>, octave: Signal<'c>) -> Fixed<'c> {
    let bits = octave.circuit.concat(&[significand.below(0).bits, octave]);
    Fixed::unsigned(bits, -(bits.width() as i32))
}

pub fn rsqrt(x: Float<'_>) -> Signal<'_> {
    let (exponent, significand) = x.normalised(0);
    let root = polynomial("rsqrt", x.format, in_octave(significand, exponent.at(0)));
    let above_least =
        signed_like(exponent, x.format.bias() - 2) - exponent.above(1).resize_signed(exponent.width());
    Unrounded {
        nan: x.is_nan() | x.sign() & !x.is_zero(),
        infinite: x.is_zero(),
        zero: x.is_infinite_or_nan(),
        ..Unrounded::new(x.format, x.sign(), above_least, root)
    }
    .rounded()
}

pub fn cbrt(x: Float<'_>) -> Signal<'_> {
    /// Times this and over 2^17 is a third, for any exponent.
    const THIRD: u128 = 0xaaab;
    let (format, circuit) = (x.format, x.bits.circuit);
    // Three times this makes every exponent positive.
    let offset = format.bias() / 2;
    let (exponent, significand) = x.normalised(3 * offset);
    let third = Fixed::unsigned(exponent, 0).times(Fixed::unsigned(circuit.constant(16, THIRD), -17), -17);
    let third = third.between(0, exponent.width() as i32);
    // Modulo 4, taking away three times a number is adding it.
    let remainder = exponent.resize(2) + third.resize(2);
    let root = polynomial("cbrt", format, in_octave(significand, remainder));
    Unrounded {
        nan: x.is_nan(),
        infinite: x.is_infinite_or_nan(),
        zero: x.is_zero(),
        ..Unrounded::new(format, x.sign(), plus(third, format.bias() - 1 - offset), root)
    }
    .rounded()
}

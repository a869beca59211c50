//! The sine and the cosine.
//!
//! Every angle is reduced as Payne and Hanek do: times the bits of 2/pi that matter at its exponent, it gives
//! quarter turns modulo 4. Either function is then ±sin(t pi/2) = ±t g(t) for a t from 0 to 1.

use gatecl_netlist::{DSP_PORTS, Signal, named};

use crate::fixed::{Fixed, inverted_if, signed_like};
use crate::float::{Float, Unrounded};
use crate::polynomial::polynomial;
use crate::product::product;
use crate::tables::{Constant, look_up};

/// Of the magnitude of x, with bits from `low` up.
fn quarter_turns(x: Float<'_>, low: i32) -> Fixed<'_> {
    let (format, [long, short]) = (x.format, DSP_PORTS);
    // The exponent's low bits move the significand, which keeps the tables short.
    let fine_bits = if format.width() == 32 { 2 } else { 4 };
    let (fine, coarse) = (x.field().resize(fine_bits), x.field().above(fine_bits));
    let significand = x.significand();
    let moved = significand.bits.resize(significand.bits.width() + (1 << fine_bits) - 1).shift_left(fine);
    let moved = Fixed::unsigned(moved, significand.low).named("angle");

    let (two_over_pi, least) = (Constant::named("2/pi"), low - moved.high());
    let piece = |high: i32| {
        let low = least.max(high - long as i32);
        let entry = |index: i32| {
            let exponent = (index << fine_bits) - format.bias();
            two_over_pi.between(low - exponent, high - exponent)
        };
        let entries: Vec<i128> = (0..1 << coarse.width()).map(entry).collect();
        Fixed::unsigned(look_up(&entries, (high - low) as u32, coarse), low).named("two_over_pi")
    };
    let pieces: Vec<_> = (least + 1..=2 - moved.low).rev().step_by(long as usize).map(piece).collect();
    product(&moved.pieces(short), &pieces, low, 2).cut(low).named("quarter_turns")
}

pub fn sin<'c>(x: Float<'c>, is_cosine: Signal<'c>) -> Signal<'c> {
    let (format, working) = (x.format, x.format.working_low());
    // No float is nearer to a multiple of pi/2 than 2 to the power of minus this many quarter turns.
    let cancelled = format.width() - 2;
    let turns = quarter_turns(x, working - cancelled);
    let quadrant = turns.between(0, 2) + is_cosine.resize(2);
    let t = Fixed::unsigned(inverted_if(turns.between(turns.low, 0), quadrant.at(0)), turns.low).named("t");

    let (raised, zeros) = t.normalised(cancelled - 1, -working);
    let factor = polynomial("sin", format, t.cut(working - 1)).cut(working);
    let (significand, spare) = raised.times(factor, working).below(2).normalised(1, format.precision);
    let zeros = format.as_exponent(zeros) + format.as_exponent(spare);
    let above_least = signed_like(zeros, format.bias() - 1) - zeros;
    let usual = Unrounded::new(format, quadrant.at(1) ^ (x.sign() & !is_cosine), above_least, significand);

    let is_its_own_sine =
        x.field().below(signed_like(x.field(), format.bias() - format.precision / 2)) & !is_cosine;
    named!(is_cosine, quadrant, is_its_own_sine);
    is_its_own_sine.mux(x.bits, Unrounded { nan: x.is_infinite_or_nan(), ..usual }.rounded())
}

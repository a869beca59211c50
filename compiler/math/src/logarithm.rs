//! Logarithms, and `pow`.
//!
//! With x = 2^e (1 + f), where 1 + f is from 0.75 to 1.5, the logarithm is e log 2 + f g(f). The table has g,
//! so the result keeps its relative accuracy however near x is to 1.

use gatecl_netlist::{Signal, named};

use crate::exponential::Power;
use crate::fixed::{Fixed, signed_like, top_bit};
use crate::float::{Float, Unrounded};
use crate::polynomial::polynomial;
use crate::tables::Constant;

struct Logarithm<'c> {
    is_negative: Signal<'c>,
    /// Without a bias.
    exponent: Signal<'c>,
    significand: Fixed<'c>,
}

/// Of the magnitude of x, with `fraction` bits after its significand's point. `log_of_two` is `None` where it
/// is 1, and is below 2 to the power of `1 - smallness`.
fn logarithm<'c>(
    x: Float<'c>,
    table: &str,
    log_of_two: Option<&str>,
    smallness: i32,
    fraction: i32,
) -> Logarithm<'c> {
    let (format, circuit) = (x.format, x.bits.circuit);
    let (exponent, significand) = x.normalised(0);
    let u = significand.below(0);
    let is_halved = top_bit(u.bits);
    let f = is_halved.mux(u.bits.resize_signed(u.bits.width() + 1), u.between(u.low - 1, 0));
    let f = Fixed::signed(f, u.low - 1).named("less_one");
    let small = f
        .times(polynomial(table, format, u).cut(-fraction - 1 - smallness), f.low - fraction - 1 - smallness);

    let e = (exponent + format.as_exponent(is_halved)).resize(format.exponent_bits as u32 + 1);
    let e = Fixed::signed(e, 0).named("octaves");
    let low = -fraction - 3 - smallness;
    let times = |name| e.times(Constant::named(name).fixed(circuit, low - format.exponent_bits), low);
    let high = format.exponent_bits - smallness;
    let sum = log_of_two.map_or(e, times) + small;
    let sum = Fixed::signed(sum.between(sum.low, high + 1), sum.low).named("logarithm");

    let (significand, zeros) = sum.magnitude().normalised(format.width() - 1, fraction);
    let zeros = format.as_exponent(zeros);
    Logarithm { is_negative: top_bit(sum.bits), exponent: signed_like(zeros, high - 1) - zeros, significand }
}

pub fn log<'c>(x: Float<'c>, table: &str, log_of_two: Option<&str>, smallness: i32) -> Signal<'c> {
    let Logarithm { is_negative, exponent, significand } =
        logarithm(x, table, log_of_two, smallness, -x.format.working_low());
    let above_least = exponent + signed_like(exponent, x.format.bias() - 1);
    let zero = x.has_magnitude_one();
    Unrounded {
        nan: x.is_nan() | x.sign() & !x.is_zero(),
        infinite: x.is_infinite_or_nan() | x.is_zero(),
        zero,
        ..Unrounded::new(x.format, is_negative & !zero, above_least, significand)
    }
    .rounded()
}

/// Whether y is a whole number, and whether it is an odd one.
fn parity(y: Float<'_>) -> (Signal<'_>, Signal<'_>) {
    let (significand, exponent) = (y.significand().bits, y.exponent());
    let is_below_one = top_bit(exponent);
    // The bits from the units down, and those after the point.
    let from_units = significand.like(u128::MAX).shift_right(exponent.resize(exponent.width() - 1));
    let after_point = from_units.above(1).resize(from_units.width());
    let is_whole = !is_below_one & (significand & after_point).is(0);
    (is_whole | y.is_zero(), is_whole & !(significand & from_units).is(0))
}

/// The exponent magnifies the logarithm's error, so that has as many more bits as an exponent has.
pub fn pow<'c>(x: Float<'c>, y: Float<'c>) -> Signal<'c> {
    let format = x.format;
    let low = format.working_low() - format.exponent_bits;
    let logarithm = logarithm(x, "pow", None, 0, -low);
    let product = logarithm.significand.times(y.significand(), low + 1);
    let (magnitude, is_far) =
        product.shifted(logarithm.exponent + y.exponent(), format.exponent_bits - 1, format.working_low());

    let is_one = x.has_magnitude_one() | y.is_zero();
    let is_at_an_end = x.is_zero() | x.is_infinite_or_nan();
    let magnitude = Fixed { bits: is_one.mux(magnitude.bits.like(0), magnitude.bits), ..magnitude };
    let power = Power::new((magnitude, (is_far | is_at_an_end) & !is_one), logarithm.is_negative ^ y.sign());

    let (is_whole, is_odd) = parity(y);
    let has_no_root = x.sign() & !is_at_an_end & !is_whole;
    let is_one_anyway = x.has_magnitude_one() & !x.sign() | y.is_zero();
    let nan = (x.is_nan() | y.is_nan() | has_no_root) & !is_one_anyway;
    named!(is_one, is_whole, is_odd);
    Unrounded { nan, sign: x.sign() & is_odd, ..power.of_two(format, nan.like(0)) }.rounded()
}

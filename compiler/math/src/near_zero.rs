//! Functions that are x g(x), for a smooth g that is not below 1 at 0. Tiny arguments keep all their bits.

use gatecl_netlist::Signal;

use crate::fixed::{Fixed, leading_zeros};
use crate::float::{Float, Unrounded, plus};
use crate::polynomial::polynomial;

/// The table reaches to 2 to the power of `reach`. From there on, the result is ±1.
pub fn odd<'c>(x: Float<'c>, table: &str, reach: i32) -> Signal<'c> {
    let (fixed, is_far) = x.to_fixed(x.format.working_low() - 1, reach);
    let usual = times_x(x, polynomial(table, x.format, fixed.scaled(-reach)), reach);
    let one = x.bits.like((x.format.bias() as u128) << (x.format.precision - 1)).resize(x.bits.width() - 1);
    (is_far & !x.is_nan()).mux(x.bits.circuit.concat(&[one, x.sign()]), usual)
}

/// For x between -1 and 1. The table's second half is for negative x.
pub fn lopsided<'c>(x: Float<'c>, table: &str) -> Signal<'c> {
    let (fixed, _) = x.to_fixed(x.format.working_low() - 1, 0);
    let u = Fixed::unsigned(x.bits.circuit.concat(&[fixed.bits, x.sign()]), fixed.low - 1);
    times_x(x, polynomial(table, x.format, u), 0)
}

/// The factor is above 2 to the power of `-1 - smallness`.
fn times_x<'c>(x: Float<'c>, factor: Fixed<'c>, smallness: i32) -> Signal<'c> {
    let (format, circuit) = (x.format, x.bits.circuit);
    let low = format.working_low() - 1 - smallness;
    let product = x.significand().times(Fixed { signed: false, ..factor }.cut(low), low).named("product");
    // At the least exponent it is not moved past the units.
    let is_least = x.field().above(1).is(0);
    let leading = product.between(-smallness, product.high());
    let stop = Fixed::unsigned(is_least, 0).between(-smallness, product.high());
    let zeros = leading_zeros(leading | stop);
    let field = circuit.concat(&[x.field().at(0) | is_least, x.field().above(1)]);
    let above_least = plus(format.as_exponent(field), product.high() - 2) - format.as_exponent(zeros);
    let usual = Unrounded::new(format, x.sign(), above_least, product.raised(zeros, format.precision));
    Unrounded { nan: x.is_nan(), ..usual }.rounded()
}

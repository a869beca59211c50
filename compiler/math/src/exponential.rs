//! Functions that are 2 to some power: its whole part is the exponent, and its fraction gives the significand.

use gatecl_netlist::Signal;

use crate::fixed::{Fixed, inverted_if, signed_like};
use crate::float::{Float, Format, Unrounded};
use crate::polynomial::polynomial;
use crate::tables::Constant;

pub struct Power<'c> {
    pub value: Fixed<'c>,
    /// These two overrule the value.
    pub is_huge: Signal<'c>,
    pub vanishes: Signal<'c>,
}

impl<'c> Power<'c> {
    /// `magnitude` is as [`Fixed::shifted`] gives it.
    pub fn new((magnitude, is_far): (Fixed<'c>, Signal<'c>), is_negative: Signal<'c>) -> Self {
        let bits = inverted_if(magnitude.bits.resize(magnitude.bits.width() + 1), is_negative);
        let value = Fixed::signed(bits, magnitude.low).named("power");
        Power { value, is_huge: is_far & !is_negative, vanishes: is_far & is_negative }
    }

    pub fn of_two(self, format: Format, halved: Signal<'c>) -> Unrounded<'c> {
        let whole = self.value.between(0, format.exponent_bits + 3);
        let above_least =
            whole + halved.mux(signed_like(whole, format.bias() - 2), signed_like(whole, format.bias() - 1));
        let fraction = Fixed::unsigned(self.value.between(format.working_low(), 0), format.working_low());
        let usual = Unrounded::new(format, halved.like(0), above_least, polynomial("exp2", format, fraction));
        Unrounded { infinite: self.is_huge, zero: self.vanishes, ..usual }.brought_into_range()
    }
}

/// The base's binary logarithm is `constant`. From 2 to the power of `reach` on, every result is out of range.
fn of_base<'c>(x: Float<'c>, constant: Option<&str>, reach: i32, halved: Signal<'c>) -> Signal<'c> {
    let low = x.format.working_low();
    let times = |name| {
        x.significand().times(Constant::named(name).fixed(x.bits.circuit, low - reach), low - reach + 1)
    };
    let product = constant.map_or(x.significand(), times);
    let power = Power::new(product.shifted(x.exponent(), reach - 1, low), x.sign());
    Unrounded { nan: x.is_nan(), ..power.of_two(x.format, halved) }.rounded()
}

pub fn exp<'c>(x: Float<'c>, halved: Signal<'c>) -> Signal<'c> {
    of_base(x, Some("log2(e)"), x.format.exponent_bits - 1, halved)
}

pub fn exp2(x: Float<'_>) -> Signal<'_> {
    of_base(x, None, x.format.exponent_bits, x.sign().like(0))
}

pub fn exp10(x: Float<'_>) -> Signal<'_> {
    of_base(x, Some("log2(10)"), x.format.exponent_bits - 2, x.sign().like(0))
}

/// The table has its binary logarithm, up to 2 to the power of `reach`.
pub fn erfc(x: Float<'_>, reach: i32) -> Signal<'_> {
    let never = x.sign().like(0);
    let (fixed, vanishes) = x.to_fixed(x.format.working_low() - 1, reach);
    let power = Power { value: polynomial("erfc", x.format, fixed.scaled(-reach)), is_huge: never, vanishes };
    Unrounded { nan: x.is_nan(), ..power.of_two(x.format, never) }.rounded()
}

//! Takes a float apart, and rounds a result into one.

use gatecl_netlist::{Signal, named};

use crate::fixed::{Fixed, signed_like, top_bit};

#[derive(Clone, Copy)]
pub struct Format {
    /// The significand's bits, with the hidden one.
    pub precision: i32,
    pub exponent_bits: i32,
}

impl Format {
    pub fn width(self) -> i32 {
        self.precision + self.exponent_bits
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The lowest weight that a significand keeps on its way to being rounded.
    pub fn working_low(self) -> i32 {
        -self.precision - 3
    }

    /// An unsigned number in as many bits as any exponent needs, with its sign.
    pub fn as_exponent(self, word: Signal<'_>) -> Signal<'_> {
        word.resize(self.exponent_bits as u32 + 3)
    }
}

#[derive(Clone, Copy)]
pub struct Float<'c> {
    pub bits: Signal<'c>,
    pub format: Format,
}

pub fn plus(word: Signal<'_>, number: i32) -> Signal<'_> {
    word + signed_like(word, number)
}

impl<'c> Float<'c> {
    pub fn new(bits: Signal<'c>) -> Self {
        let exponent_bits = if bits.width() == 32 { 8 } else { 11 };
        Float { bits, format: Format { precision: bits.width() as i32 - exponent_bits, exponent_bits } }
    }

    pub fn sign(self) -> Signal<'c> {
        top_bit(self.bits)
    }

    pub fn fraction(self) -> Signal<'c> {
        self.bits.resize(self.format.precision as u32 - 1)
    }

    pub fn field(self) -> Signal<'c> {
        self.bits.slice(self.format.precision as u32 - 1, self.format.exponent_bits as u32)
    }

    /// Without its bias. That of a denormal is one too low.
    pub fn exponent(self) -> Signal<'c> {
        plus(self.format.as_exponent(self.field()), -self.format.bias())
    }

    /// Below 1 for a denormal.
    pub fn significand(self) -> Fixed<'c> {
        let bits = self.bits.circuit.concat(&[self.fraction(), !self.field().is(0)]);
        Fixed::unsigned(bits, 1 - self.format.precision)
    }

    /// The exponent plus `offset`, and a significand from 1 to 2, for any number but zero.
    pub fn normalised(self, offset: i32) -> (Signal<'c>, Fixed<'c>) {
        let Format { precision, .. } = self.format;
        let (significand, zeros) = self.significand().normalised(precision - 1, precision - 1);
        let field = self.field() | self.field().is(0).resize(self.format.exponent_bits as u32);
        let exponent = plus(self.format.as_exponent(field), offset - self.format.bias());
        (exponent - self.format.as_exponent(zeros), significand.named("significand"))
    }

    /// Its magnitude with bits from `low` up to `high`, and whether it needs more above.
    pub fn to_fixed(self, low: i32, high: i32) -> (Fixed<'c>, Signal<'c>) {
        self.significand().shifted(self.exponent(), high - 1, low)
    }

    pub fn is_zero(self) -> Signal<'c> {
        self.field().is(0) & self.fraction().is(0)
    }

    pub fn has_magnitude_one(self) -> Signal<'c> {
        self.field().is(self.format.bias() as u128) & self.fraction().is(0)
    }

    pub fn is_infinite_or_nan(self) -> Signal<'c> {
        self.field().is(u128::MAX)
    }

    pub fn is_nan(self) -> Signal<'c> {
        self.is_infinite_or_nan() & !self.fraction().is(0)
    }
}

/// A result before rounding. Of the three exceptions, the first that holds counts.
pub struct Unrounded<'c> {
    pub format: Format,
    pub nan: Signal<'c>,
    pub infinite: Signal<'c>,
    pub zero: Signal<'c>,
    pub sign: Signal<'c>,
    /// Signed, and 0 for the least normal number.
    pub above_least: Signal<'c>,
    /// From 1 to 2, or outside by less than half an ulp. It may be any less where `above_least` is 0.
    pub significand: Fixed<'c>,
}

impl<'c> Unrounded<'c> {
    /// With no exception.
    pub fn new(format: Format, sign: Signal<'c>, above_least: Signal<'c>, significand: Fixed<'c>) -> Self {
        let never = sign.like(0);
        Unrounded { format, nan: never, infinite: never, zero: never, sign, above_least, significand }
    }

    /// For a result whose exponent may be past either end of the range.
    pub fn brought_into_range(self) -> Self {
        let Unrounded { format, above_least, .. } = self;
        let underflows = top_bit(above_least);
        let overflows = signed_like(above_least, 2 * format.bias() - 1).signed_below(above_least);
        // The complement is one short of the distance.
        let distance = (!above_least).resize(above_least.width() - 1);
        let word = self.significand.between(-format.precision, 2);
        let bits = underflows.mux(word.above(1).extract(distance, 1, word.width()), word);
        named!(underflows, overflows);
        Unrounded {
            infinite: self.infinite | overflows & !self.zero,
            above_least: underflows.mux(above_least.like(0), above_least),
            significand: Fixed::unsigned(bits, -format.precision),
            ..self
        }
    }

    /// To the nearest. The significand's top bits are added to the exponent, so it needs no normalising.
    pub fn rounded(self) -> Signal<'c> {
        let Unrounded { format: Format { precision, exponent_bits }, nan, infinite, zero, sign, .. } = self;
        let circuit = sign.circuit;
        let half_ulp = circuit.constant(precision as u32, 1);
        let base = circuit.concat(&[half_ulp, self.above_least.resize(exponent_bits as u32)]);
        let finite = (base + self.significand.between(-precision, exponent_bits)).above(1);
        let field = (nan | infinite).replicate(exponent_bits as u32);
        let exception = circuit.concat(&[circuit.constant(precision as u32 - 2, 0), nan, field]);
        named!(nan, infinite, zero, sign, finite, self.above_least);
        circuit.concat(&[(nan | infinite | zero).mux(exception, finite), sign & !nan])
    }
}

//! Takes floats apart, and rounds and packs results.

use crate::bodies::integer::{leading_zeros, sign};
use crate::bodies::shift::{self, any_set, raised};
use crate::{Signal, named};

/// The widths of a format's fields.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub exponent: u32,
    pub fraction: u32,
}

impl Layout {
    pub fn of(width: u32) -> Layout {
        let exponent = if width == 32 { 8 } else { 11 };
        Layout { exponent, fraction: width - 1 - exponent }
    }

    pub fn bias(self) -> u128 {
        (1 << (self.exponent - 1)) - 1
    }

    pub fn precision(self) -> u32 {
        self.fraction + 1
    }
}

#[derive(Clone, Copy)]
pub(super) struct Float<'c> {
    pub bits: Signal<'c>,
    pub layout: Layout,
}

impl<'c> Float<'c> {
    pub fn new(bits: Signal<'c>) -> Self {
        Float { bits, layout: Layout::of(bits.width()) }
    }

    pub fn sign(self) -> Signal<'c> {
        sign(self.bits)
    }

    pub fn magnitude(self) -> Signal<'c> {
        self.bits.resize(self.bits.width() - 1)
    }

    pub fn fraction(self) -> Signal<'c> {
        self.bits.resize(self.layout.fraction)
    }

    pub fn exponent_field(self) -> Signal<'c> {
        self.bits.slice(self.layout.fraction, self.layout.exponent)
    }

    /// Biased, 1 for a denormal, and with room for the sign and the sum of two.
    pub fn exponent(self) -> Signal<'c> {
        let field = self.exponent_field();
        let bits = [field.at(0) | field.is(0), field.above(1)];
        field.circuit.concat(&bits).resize(self.layout.exponent + 2)
    }

    pub fn significand(self) -> Signal<'c> {
        self.bits.circuit.concat(&[self.fraction(), any_set(self.exponent_field())])
    }

    /// The exponent and the significand, with a denormal's first set bit moved to the top.
    pub fn normalised(self) -> (Signal<'c>, Signal<'c>) {
        let (exponent, zeros) = (self.exponent(), leading_zeros(self.significand()));
        let significand = shift::left(self.significand(), zeros, self.layout.precision()).0;
        (exponent - zeros.resize(exponent.width()), significand)
    }

    pub fn is_zero(self) -> Signal<'c> {
        self.exponent_field().is(0) & self.fraction().is(0)
    }

    /// Infinite or a NaN.
    pub fn is_special(self) -> Signal<'c> {
        self.exponent_field().is(u128::MAX).named("is_infinite_or_nan")
    }

    pub fn is_nan(self) -> Signal<'c> {
        (self.is_special() & any_set(self.fraction())).named("is_nan")
    }
}

/// A result that is not finite.
pub(super) struct Special<'c> {
    pub chosen: Signal<'c>,
    pub sign: Signal<'c>,
    /// Zero unless it is a NaN.
    pub fraction: Signal<'c>,
}

impl<'c> Special<'c> {
    /// The first NaN operand, or else the default NaN if `invalid`, or else an infinity.
    pub fn of(operands: &[Float<'c>], invalid: Signal<'c>, infinite: Signal<'c>, sign: Signal<'c>) -> Self {
        let (circuit, payload) = (sign.circuit, operands[0].layout.fraction - 1);
        let (mut sign, mut nan, mut kept) = (sign | invalid, invalid, circuit.constant(payload, 0));
        for operand in operands.iter().rev() {
            let is_nan = operand.is_nan();
            (sign, nan) = (is_nan.mux(operand.sign(), sign), is_nan | nan);
            kept = is_nan.mux(operand.bits.resize(payload), kept);
        }
        Special { chosen: nan | infinite, sign, fraction: circuit.concat(&[kept, nan]) }
    }
}

/// A finite result before rounding.
pub(super) struct Exact<'c> {
    pub sign: Signal<'c>,
    /// Biased and signed. It is that of the second bit of `word`, as the first is for a carry.
    pub exponent: Signal<'c>,
    pub word: Signal<'c>,
    /// Shifting by this much brings the first set bit to the first or second place.
    pub zeros: Signal<'c>,
    /// Whether anything is set below the word.
    pub sticky: Signal<'c>,
    /// Whether the exponent may be below 1, which costs a shift to the right.
    pub may_underflow: bool,
}

impl<'c> Exact<'c> {
    /// Normalises as far as the exponent allows, and leaves a carry, the significand and a guard bit.
    fn aligned(self, layout: Layout) -> Self {
        let (keep, exponent) = (layout.precision() + 2, self.exponent);
        let (zeros, room) = (self.zeros.resize(exponent.width()), exponent - exponent.like(1));
        let spare = room - zeros;
        let denormal = sign(spare);
        let (word, lost) = if self.may_underflow {
            // One shifter serves both ways: the word starts as far right as it can matter.
            let offset = keep.next_power_of_two();
            let distance = denormal.mux(room, zeros);
            let too_far = distance.signed_below(distance.like(u128::from(offset).wrapping_neg()));
            let amount = too_far.mux(distance.like(0), distance.plus(offset.into()));
            shift::left(self.word.resize(self.word.width() + offset), amount.resize(offset.ilog2() + 1), keep)
        } else {
            shift::left(self.word, denormal.mux(room, zeros).resize(self.zeros.width()), keep)
        };
        self.word.named("exact");
        exponent.named("exact_exponent");
        named!(self.sign, self.zeros, spare, denormal, lost);
        let exponent = denormal.mux(exponent.like(1), exponent - zeros);
        Exact { exponent, word, sticky: self.sticky | lost, ..self }
    }

    /// Rounds to nearest even.
    pub fn pack(self, layout: Layout, special: Special<'c>) -> Signal<'c> {
        let Exact { sign, exponent, word, sticky, .. } = self.aligned(layout);
        let (circuit, kept) = (word.circuit, layout.fraction + 1);
        let (carry, hidden) = (word.at(kept + 1), word.at(kept));
        let (guarded, sticky) =
            (carry.mux(word.slice(1, kept), word.resize(kept)), sticky | carry & word.at(0));
        let exponent = (carry | hidden).mux(exponent + carry.resize(exponent.width()), exponent.like(0));
        let beyond = special.chosen | !exponent.below(exponent.like(2 * layout.bias() + 1));
        let up = guarded.at(0) & (sticky | guarded.at(1)) & !beyond;
        let finite = circuit.concat(&[guarded.above(1), exponent.resize(layout.exponent)]);
        let magnitude =
            beyond.mux(circuit.concat(&[special.fraction, circuit.ones(layout.exponent)]), finite);
        // Rounding up carries into the exponent, and from the largest number into infinity.
        let rounded = magnitude + up.resize(magnitude.width());
        word.named("normalised");
        special.chosen.named("is_special");
        special.sign.named("special_sign");
        up.named("round_up");
        named!(carry, hidden, guarded, sticky, exponent, beyond, magnitude, rounded);
        circuit.concat(&[rounded, special.chosen.mux(special.sign, sign)])
    }
}

/// `word >> amount`, with one more bit below that is set if any set bit fell out.
pub(super) fn shift_with_sticky<'c>(word: Signal<'c>, guards: u32, amount: Signal<'c>) -> Signal<'c> {
    let (word, lost) = shift::right(raised(word, guards), amount);
    word.circuit.concat(&[lost, word])
}

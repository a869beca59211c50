//! Numbers in fixed point, which know the weights of their bits.

use std::ops::Add;

use gatecl_netlist::{Op, Signal};

#[derive(Clone, Copy)]
pub struct Fixed<'c> {
    pub bits: Signal<'c>,
    /// The lowest bit is worth 2 to this power.
    pub low: i32,
    /// In two's complement.
    pub signed: bool,
}

/// The number as a constant of the signal's width.
pub fn signed_like(model: Signal<'_>, number: i32) -> Signal<'_> {
    model.like(i128::from(number) as u128)
}

pub fn top_bit(word: Signal<'_>) -> Signal<'_> {
    word.at(word.width() - 1)
}

/// It is a unit of its last place short of the negative, and needs no carry chain.
pub fn inverted_if<'c>(word: Signal<'c>, condition: Signal<'c>) -> Signal<'c> {
    word ^ condition.replicate(word.width())
}

pub fn leading_zeros(word: Signal<'_>) -> Signal<'_> {
    word.circuit.op(Op::LeadingZeros, word.width().ilog2() + 1, &[word])
}

impl<'c> Fixed<'c> {
    pub fn unsigned(bits: Signal<'c>, low: i32) -> Self {
        Fixed { bits, low, signed: false }
    }

    pub fn signed(bits: Signal<'c>, low: i32) -> Self {
        Fixed { bits, low, signed: true }
    }

    /// The weight of the first bit that it lacks.
    pub fn high(self) -> i32 {
        self.low + self.bits.width() as i32
    }

    /// The bits of the weights from `low` up to `high`, whether or not it has them.
    pub fn between(self, low: i32, high: i32) -> Signal<'c> {
        let circuit = self.bits.circuit;
        let from = low.max(self.low);
        if from >= high || from >= self.high() && !self.signed {
            return circuit.constant((high - low) as u32, 0);
        }
        let (own, width) =
            (self.bits.above((from.min(self.high() - 1) - self.low) as u32), (high - from) as u32);
        let kept = if self.signed { own.resize_signed(width) } else { own.resize(width) };
        if from == low { kept } else { circuit.concat(&[circuit.constant((from - low) as u32, 0), kept]) }
    }

    /// Rounded down to a multiple of 2 to the power of `low`.
    pub fn cut(self, low: i32) -> Self {
        let low = low.clamp(self.low, self.high() - 1);
        Fixed { bits: self.between(low, self.high()), low, ..self }
    }

    /// For a number that is known to need no more bits, or that is wanted modulo a power of two.
    pub fn below(self, high: i32) -> Self {
        Fixed { bits: self.between(self.low, high.min(self.high())), ..self }
    }

    /// Times 2 to this power.
    pub fn scaled(self, power: i32) -> Self {
        Fixed { low: self.low + power, ..self }
    }

    /// Its magnitude, but for a unit of its last place.
    pub fn magnitude(self) -> Self {
        Fixed::unsigned(inverted_if(self.bits.resize(self.bits.width() - 1), top_bit(self.bits)), self.low)
    }

    /// Times 2 to the power of `exponent`, which is signed, with bits from `low` up. Also gives whether the
    /// exponent is above `most`, where the result means nothing.
    pub fn shifted(self, exponent: Signal<'c>, most: i32, low: i32) -> (Self, Signal<'c>) {
        let distance = signed_like(exponent, most) - exponent;
        let word = self.scaled(most).between(low, self.high() + most);
        let bits = word.extract(distance.resize(distance.width() - 1), 1, word.width());
        (Fixed::unsigned(bits, low), top_bit(distance))
    }

    /// Moved up by `zeros` places, as a number below 2 with `fraction` bits after the point.
    pub fn raised(self, zeros: Signal<'c>, fraction: i32) -> Self {
        let reach = fraction + (1 << zeros.width());
        let bits = self.between(self.high() - reach, self.high()).extract(!zeros, 1, fraction as u32 + 1);
        Fixed::unsigned(bits, -fraction)
    }

    /// Moved up until its top bit is set, by at most `most` places, as [`Fixed::raised`] gives it.
    /// Also gives by how many.
    pub fn normalised(self, most: i32, fraction: i32) -> (Self, Signal<'c>) {
        let zeros = leading_zeros(self.between(self.high() - most, self.high()));
        (self.raised(zeros, fraction), zeros)
    }

    pub fn named(self, name: &str) -> Self {
        self.bits.named(name);
        self
    }
}

/// Exact. Bits that only one side has pass the adder by.
impl Add for Fixed<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let signed = self.signed || other.signed;
        let high = |it: Self| it.high() + i32::from(signed && !it.signed);
        let (first, second) = if self.low <= other.low { (self, other) } else { (other, self) };
        let high = high(first).max(high(second)) + 1;
        let mut bits = first.between(second.low, high) + second.between(second.low, high);
        if first.low < second.low {
            bits = bits.circuit.concat(&[first.between(first.low, second.low), bits]);
        }
        Fixed { bits, low: first.low, signed }
    }
}

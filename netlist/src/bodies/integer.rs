//! Integer multipliers, dividers and counters.

use super::shift::{raised, top};
use crate::{Bits, Op, Signal, Value};

/// The unsigned bits that the two ports of a DSP take, in the 7 series and in UltraScale alike.
pub const DSP_PORTS: [u32; 2] = [24, 17];

pub(super) fn sign(word: Signal<'_>) -> Signal<'_> {
    word.at(word.width() - 1)
}

/// `a - b` if `subtract`, or else `a + b`, on one carry chain.
pub(super) fn add_or_subtract<'c>(a: Signal<'c>, b: Signal<'c>, subtract: Signal<'c>) -> Signal<'c> {
    // Adding is subtracting the complement with a borrow.
    (raised(a, 1) - (raised(b, 1) ^ (!subtract).replicate(b.width() + 1))).above(1)
}

pub(super) fn negate_if<'c>(word: Signal<'c>, negate: Signal<'c>) -> Signal<'c> {
    (word ^ negate.replicate(word.width())) + negate.resize(word.width())
}

/// A part of a number, with the place of its lowest bit.
#[derive(Clone, Copy)]
struct Term<'c> {
    low: u32,
    bits: Signal<'c>,
    signed: bool,
}

impl<'c> Term<'c> {
    fn extended(self, width: u32) -> Signal<'c> {
        if self.signed { self.bits.resize_signed(width) } else { self.bits.resize(width) }
    }

    fn high(self) -> u32 {
        self.low + self.bits.width()
    }

    /// Pieces of `size` bits; the top one also takes the sign.
    fn split(self, size: u32) -> Vec<Term<'c>> {
        let count = (self.bits.width() - u32::from(self.signed)).div_ceil(size).max(1);
        let piece = |index| match index * size {
            low if index + 1 == count => Term { low, bits: self.bits.above(low), ..self },
            low => Term { low, bits: self.bits.slice(low, size), signed: false },
        };
        (0..count).map(piece).collect()
    }

    /// The sum below bit `width`, where `self` starts no higher than `other`.
    fn plus(self, other: Self, width: u32) -> Self {
        let carries = 1 + u32::from(self.signed != other.signed);
        let (high, passed) = (width.min(self.high().max(other.high()) + carries), other.low - self.low);
        let lower = self.extended(high - self.low);
        let sum = lower.above(passed) + other.extended(high - other.low);
        let bits = if passed == 0 { sum } else { sum.circuit.concat(&[lower.resize(passed), sum]) };
        Term { low: self.low, bits, signed: self.signed || other.signed }
    }
}

pub(super) fn multiply<'c>(a: Signal<'c>, b: Signal<'c>, width: u32, signed: bool) -> Signal<'c> {
    let circuit = a.circuit;
    let factor = |word: Signal<'c>| {
        let bits = word.resize(word.width().min(width));
        let signed = signed && word.width() < width;
        match bits.as_constant().filter(|value| !signed || !value.bit(bits.width() - 1)) {
            Some(value) => {
                let bits = circuit.op(Op::Const(value.clone()), value.length().max(1), &[]);
                Term { low: 0, bits, signed: false }
            }
            None => Term { low: 0, bits, signed },
        }
    };
    let (mut a, mut b) = (factor(a), factor(b));
    let sparse = |it: Term<'c>| it.bits.as_constant().filter(|value| !it.signed && value.count_ones() <= 2);
    if sparse(a).is_some() || sparse(b).is_none() && a.high() < b.high() {
        (a, b) = (b, a);
    }
    let mut terms = Vec::new();
    if let Some(value) = sparse(b) {
        terms.extend((0..b.high()).filter(|&low| value.bit(low)).map(|low| Term { low, ..a }));
    } else {
        for y in b.split(DSP_PORTS[1]) {
            for x in a.split(DSP_PORTS[0]).into_iter().filter(|x| x.low + y.low < width) {
                let (low, signed) = (x.low + y.low, x.signed || y.signed);
                let ports = [x, y].map(|it| it.extended(it.bits.width() + u32::from(signed && !it.signed)));
                let size = (x.bits.width() + y.bits.width()).min(width - low);
                terms.push(Term { low, bits: circuit.op(Op::Mul { signed }, size, &ports), signed });
            }
        }
    }
    terms.sort_by_key(|term| term.low);
    while terms.len() > 1 {
        let sum = |pair: &[Term<'c>]| pair.get(1).map_or(pair[0], |&other| pair[0].plus(other, width));
        terms = terms.chunks(2).map(sum).collect();
    }
    terms.first().map_or(circuit.constant(width, 0), |sum| raised(sum.extended(width - sum.low), sum.low))
}

/// Non-restoring division, with one quotient bit for each bit of `tail`. The dividend is `head`
/// above `tail`, and `head` is below the divisor, or zero. Also gives the remainder.
pub(super) fn long_divide<'c>(
    head: Signal<'c>,
    tail: Signal<'c>,
    by: Signal<'c>,
) -> (Signal<'c>, Signal<'c>) {
    let (circuit, width) = (by.circuit, by.width());
    let (mut rest, mut fitted) = (head.resize(width + 1), circuit.bit(true));
    let mut quotient: Option<Signal<'c>> = None;
    for bit in (0..tail.width()).rev() {
        rest = circuit.concat(&[tail.at(bit), rest.resize(width)]);
        rest = add_or_subtract(rest, by.resize(width + 1), fitted);
        fitted = !sign(rest);
        quotient = Some(quotient.map_or(fitted, |high| circuit.concat(&[fitted, high])));
    }
    (quotient.unwrap_or(fitted), rest.resize(width) + fitted.mux(by.like(0), by))
}

/// Multiplies by a reciprocal that is rounded up, and exact enough for every dividend.
fn divide_by_constant<'c>(a: Signal<'c>, by: &Bits) -> Signal<'c> {
    let (circuit, width) = (a.circuit, a.width());
    if by.count_ones() == 1 {
        return a.above(by.length() - 1).resize(width);
    }
    let scale = width + by.length();
    let power: Bits = (0..=scale).map(|bit| bit == scale).collect();
    let operands = [&power, by].map(|it| Value { words: it.words(), width: scale + 1 });
    let reciprocal = Op::Div { signed: false }.fold(scale + 1, &operands);
    let reciprocal = circuit.op(Op::Const(reciprocal), width + 1, &[]).plus(1);
    multiply(a, reciprocal, 2 * width + 1, false).above(scale).resize(width)
}

/// The quotient and the remainder.
pub(super) fn divide<'c>(a: Signal<'c>, b: Signal<'c>, signed: bool) -> (Signal<'c>, Signal<'c>) {
    let [a_negative, b_negative] = [a, b].map(|word| sign(word) & a.circuit.bit(signed));
    let (a, b) = (negate_if(a, a_negative), negate_if(b, b_negative));
    let (quotient, rest) = match b.as_constant().filter(|by| !by.is_zero()) {
        Some(by) => {
            let (quotient, short) = (divide_by_constant(a, &by), by.length());
            (quotient, (a.resize(short) - multiply(quotient, b, short, false)).resize(a.width()))
        }
        None => long_divide(a.circuit.bit(false), a, b),
    };
    (negate_if(quotient, a_negative ^ b_negative), negate_if(rest, a_negative))
}

/// In as few bits as hold the word's width.
pub(super) fn leading_zeros(word: Signal<'_>) -> Signal<'_> {
    /// Of a power of two of bits: whether any is set, and if so the count.
    fn tree(word: Signal<'_>) -> (Signal<'_>, Signal<'_>) {
        let half = word.width() / 2;
        if half == 1 {
            return (word.at(1) | word.at(0), !word.at(1));
        }
        let ((in_high, high), (in_low, low)) = (tree(word.above(half)), tree(word.resize(half)));
        (in_high | in_low, word.circuit.concat(&[in_high.mux(high, low), !in_high]))
    }
    let width = word.width();
    if width.is_power_of_two() && width > 1 {
        let (any, count) = tree(word);
        return word.circuit.concat(&[any.mux(count, count.like(0)), !any]);
    }
    let ended = word.circuit.concat(&[word.circuit.bit(true), word]);
    tree(top(ended, (width + 1).next_power_of_two())).1
}

pub(super) fn count_ones(word: Signal<'_>) -> Signal<'_> {
    let (half, width) = (word.width() / 2, word.width().ilog2() + 1);
    if half == 0 {
        return word;
    }
    count_ones(word.resize(half)).resize(width) + count_ones(word.above(half)).resize(width)
}

//! Addition, multiplication, division and the square root.

use super::number::{Exact, Float, Special, shift_with_sticky};
use crate::bodies::integer::{self, add_or_subtract, leading_zeros, long_divide, negate_if, sign};
use crate::bodies::shift::{any_set, raised, top};
use crate::{Signal, named};

/// The shift that normalises a sum whose first bit is a carry.
fn cancelled(sum: Signal<'_>) -> Signal<'_> {
    let zeros = leading_zeros(sum.resize(sum.width() - 1));
    sign(sum).mux(zeros.like(0), zeros)
}

pub(super) fn add<'c>(a: Float<'c>, b: Float<'c>, subtract: bool) -> Signal<'c> {
    let (circuit, layout) = (a.bits.circuit, a.layout);
    let b_sign = b.sign() ^ (circuit.bit(subtract) & !b.is_nan());
    let opposite = a.sign() ^ b_sign;
    // The first NaN counts as the larger, so that only the larger can give a payload.
    let swap = a.magnitude().below(b.magnitude()) & !a.is_nan();
    let (large, small) = (Float::new(swap.mux(b.bits, a.bits)), Float::new(swap.mux(a.bits, b.bits)));
    let large_sign = swap.mux(b_sign, a.sign());

    // Both differences are ready when the comparison is.
    let [of_a, of_b] = [a, b].map(|it| it.exponent().resize(layout.exponent));
    let distance = swap.mux(of_b - of_a, of_a - of_b);
    let addend = shift_with_sticky(small.significand(), 2, distance);
    let width = addend.width() + 1;
    let word = add_or_subtract(raised(large.significand(), 3).resize(width), addend.resize(width), opposite);

    let invalid = a.is_special() & b.is_special() & opposite & !a.is_nan() & !b.is_nan();
    let nan = invalid | a.is_nan() | b.is_nan();
    let payload = large.bits.resize(layout.fraction - 1);
    let fraction = circuit.concat(&[nan.mux(payload, payload.like(0)), nan]);
    let special = Special { chosen: a.is_special() | b.is_special(), sign: large_sign | invalid, fraction };
    large.bits.named("larger");
    small.bits.named("smaller");
    named!(opposite, swap, large_sign, distance, addend, invalid, nan);
    let (sign, sticky) = (large_sign & !(opposite & word.is(0)), circuit.bit(false));
    Exact { sign, exponent: large.exponent(), word, zeros: cancelled(word), sticky, may_underflow: false }
        .pack(layout, special)
}

/// The sign, the exponent and the word, of which two bits are above the point.
fn product<'c>(a: Float<'c>, b: Float<'c>) -> (Signal<'c>, Signal<'c>, Signal<'c>) {
    let exponent = a.exponent() + b.exponent().plus(a.layout.bias().wrapping_neg());
    let word = integer::multiply(a.significand(), b.significand(), 2 * a.layout.precision(), false);
    (a.sign() ^ b.sign(), exponent, word)
}

fn infinity_times_zero<'c>(a: Float<'c>, b: Float<'c>) -> Signal<'c> {
    a.is_special() & b.is_zero() | a.is_zero() & b.is_special()
}

pub(super) fn multiply<'c>(a: Float<'c>, b: Float<'c>) -> Signal<'c> {
    let (sign, exponent, word) = product(a, b);
    // The product of two denormals is far too small for their zeros to matter.
    let (first, second) = if a.bits.as_constant().is_some() { (a, b) } else { (b, a) };
    let zeros = leading_zeros(first.exponent_field().is(0).mux(first.significand(), second.significand()));
    let special = Special::of(&[a, b], infinity_times_zero(a, b), a.is_special() | b.is_special(), sign);
    Exact { sign, exponent, word, zeros, sticky: sign.like(0), may_underflow: true }.pack(a.layout, special)
}

pub(super) fn multiply_add<'c>(a: Float<'c>, b: Float<'c>, c: Float<'c>) -> Signal<'c> {
    let (layout, precision) = (a.layout, a.layout.precision());
    let (product_sign, exponent, product) = product(a, b);
    let opposite = product_sign ^ c.sign();

    // The addend starts two bits clear of the product's top. A product any smaller rounds the same.
    let exponent = exponent.plus((precision + 3).into());
    let distance = exponent - c.exponent();
    let addend_leads = sign(distance) | a.is_zero() | b.is_zero();
    let distance = addend_leads.mux(distance.like(0), distance).resize(layout.exponent + 1);
    let addend = shift_with_sticky(c.significand(), 2 * precision + 4, distance);
    let width = addend.width() + 1;
    let sum = add_or_subtract(raised(product, 3).resize(width), addend.resize(width), opposite);
    let negative = opposite & sign(sum);
    let word = negate_if(sum, negative);

    let infinite = a.is_special() | b.is_special();
    let invalid = infinity_times_zero(a, b) | infinite & c.is_special() & opposite;
    let special =
        Special::of(&[a, b, c], invalid, infinite | c.is_special(), infinite.mux(product_sign, c.sign()));
    let sign = (product_sign ^ negative) & !(opposite & sum.is(0));
    named!(product_sign, product, opposite, addend_leads, distance, addend, sum, negative, infinite);
    let exponent = addend_leads.mux(c.exponent(), exponent);
    Exact { sign, exponent, word, zeros: cancelled(word), sticky: sign.like(0), may_underflow: false }
        .pack(layout, special)
}

pub(super) fn divide<'c>(a: Float<'c>, b: Float<'c>) -> Signal<'c> {
    let (layout, sign) = (a.layout, a.sign() ^ b.sign());
    let ((a_exponent, dividend), (b_exponent, divisor)) = (a.normalised(), b.normalised());
    let (word, rest) =
        long_divide(dividend.above(1), raised(dividend.at(0), layout.precision() + 1), divisor);
    named!(a_exponent, b_exponent, dividend, divisor);
    let exponent = a_exponent.plus(layout.bias() - 1) - b_exponent;
    // Anything finite over infinity underflows to zero.
    let exponent = b.is_special().mux(exponent.like(layout.bias().wrapping_neg()), exponent);
    let invalid = a.is_special() & b.is_special() | a.is_zero() & b.is_zero();
    let special = Special::of(&[a, b], invalid, a.is_special() | b.is_zero(), sign);
    Exact { sign, exponent, word, zeros: sign.like(0), sticky: any_set(rest), may_underflow: true }
        .pack(layout, special)
}

/// Non-restoring, with a bit of the root for each two of the radicand.
fn integer_root(radicand: Signal<'_>) -> Signal<'_> {
    let circuit = radicand.circuit;
    let (mut root, mut rest, mut fitted) = (circuit.bit(false), circuit.bit(false), circuit.bit(true));
    for pair in (0..radicand.width() / 2).rev() {
        let trial = circuit.concat(&[circuit.bit(true), !fitted, root]);
        rest = circuit.concat(&[radicand.slice(2 * pair, 2), rest.resize(root.width())]);
        rest = add_or_subtract(rest, trial, fitted).named("remainder");
        fitted = (!sign(rest)).named("root_bit");
        root = circuit.concat(&[fitted, root]);
    }
    root
}

pub(super) fn square_root(a: Float<'_>) -> Signal<'_> {
    let (layout, precision) = (a.layout, a.layout.precision());
    let (exponent, significand) = a.normalised();
    let doubled = exponent.plus(layout.bias());
    let radicand = doubled.at(0).mux(raised(significand, 1), significand.resize(precision + 1));
    let word = integer_root(top(radicand, 2 * precision + 2));
    let (sign, exponent) = (a.sign(), doubled.above(1).resize(doubled.width()));
    let special = Special::of(&[a], sign & !a.is_zero(), a.is_special(), sign);
    // No root lies halfway between two floats, so the guard bit alone decides.
    Exact { sign, exponent, word, zeros: sign.like(0), sticky: sign.like(1), may_underflow: false }
        .pack(layout, special)
}

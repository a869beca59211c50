//! Integer operators over several words.

use std::cmp::Ordering;

use super::Value;
use crate::{Op, mask};

impl Value<'_> {
    pub(super) fn word(self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    fn bit(self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 == 1
    }

    fn is_negative(self) -> bool {
        self.bit(self.width - 1)
    }

    /// A word of the value, extended with its sign if `signed`.
    fn extended(self, index: usize, signed: bool) -> u64 {
        let inside = self.width.saturating_sub(index as u32 * 64);
        self.word(index) | if signed && self.is_negative() { u64::MAX.unbounded_shl(inside) } else { 0 }
    }

    /// As a shift, where anything large is as good as any other.
    fn amount(self) -> u64 {
        let large = self.words.iter().skip(1).any(|&word| word != 0);
        if large { u32::MAX.into() } else { self.word(0).min(u32::MAX.into()) }
    }

    fn compare(self, other: Self) -> Ordering {
        let words = (0..self.width.div_ceil(64) as usize).rev();
        words.clone().map(|index| self.word(index)).cmp(words.map(|index| other.word(index)))
    }

    fn magnitude(self, signed: bool) -> Vec<u64> {
        let mut words = vec![0; self.width.div_ceil(64) as usize];
        fill(&mut words, |index| self.extended(index, signed));
        negate_if(signed && self.is_negative(), &mut words);
        words
    }
}

fn fill(result: &mut [u64], mut word: impl FnMut(usize) -> u64) {
    result.iter_mut().enumerate().for_each(|(index, slot)| *slot = word(index));
}

fn add(result: &mut [u64], mut carry: bool, words: impl Fn(usize, u64) -> (u64, u64)) {
    for (index, slot) in result.iter_mut().enumerate() {
        let (a, b) = words(index, *slot);
        (*slot, carry) = a.carrying_add(b, carry);
    }
}

fn negate_if(negate: bool, words: &mut [u64]) {
    if negate {
        add(words, true, |_, word| (!word, 0));
    }
}

fn shift_down(result: &mut [u64], value: Value<'_>, amount: u64, signed: bool) {
    let amount = amount.min(value.width.into()) as u32;
    let (skip, by) = (amount as usize / 64, amount % 64);
    let word = |index| value.extended(index + skip, signed);
    fill(result, |index| word(index) >> by | word(index + 1).unbounded_shl(64 - by));
}

/// Sets the bits of `value` in `result`, from `low` up, as far as there is room.
fn deposit(result: &mut [u64], value: Value<'_>, low: u64) {
    let (skip, by) = (low as usize / 64, low as u32 % 64);
    let mut carried = 0;
    for (index, slot) in result.iter_mut().skip(skip).take(value.words.len() + 1).enumerate() {
        *slot |= value.word(index) << by | carried;
        carried = value.word(index).unbounded_shr(64 - by);
    }
}

fn multiply(result: &mut [u64], a: Value<'_>, b: Value<'_>, signed: bool) {
    result.fill(0);
    for row in 0..result.len() {
        let (factor, mut carry) = (a.extended(row, signed), 0);
        for (column, slot) in result[row..].iter_mut().enumerate() {
            (*slot, carry) = factor.carrying_mul_add(b.extended(column, signed), carry, *slot);
        }
    }
}

/// The quotient and the remainder of magnitudes, a bit at a time.
fn divide(a: Value<'_>, b: Value<'_>, signed: bool) -> (Vec<u64>, Vec<u64>) {
    let (dividend, mut divisor) = (a.magnitude(signed), b.magnitude(signed));
    divisor.push(0);
    let (mut quotient, mut rest) = (vec![0; dividend.len()], vec![0; divisor.len()]);
    for bit in (0..a.width as usize).rev() {
        add(&mut rest, dividend[bit / 64] >> (bit % 64) & 1 == 1, |_, word| (word, word));
        if rest.iter().rev().ge(divisor.iter().rev()) {
            add(&mut rest, true, |index, word| (word, !divisor[index]));
            quotient[bit / 64] |= 1 << (bit % 64);
        }
    }
    (quotient, rest)
}

pub(super) fn evaluate(op: &Op, width: u32, operands: &[Value<'_>], result: &mut [u64]) {
    let nothing = Value { words: &[], width: 1 };
    let [a, b] = [0, 1].map(|index| operands.get(index).copied().unwrap_or(nothing));
    let mut small = |value: u64| fill(result, |index| if index == 0 { value } else { 0 });
    match *op {
        Op::Const(ref bits) => fill(result, |index| bits.word(index)),
        Op::Not => fill(result, |index| !a.word(index)),
        Op::And => fill(result, |index| a.word(index) & b.word(index)),
        Op::Or => fill(result, |index| a.word(index) | b.word(index)),
        Op::Xor => fill(result, |index| a.word(index) ^ b.word(index)),
        Op::Add => add(result, false, |index, _| (a.word(index), b.word(index))),
        Op::Sub => add(result, true, |index, _| (a.word(index), !b.word(index))),
        Op::Mul { signed } => multiply(result, a, b, signed),
        Op::Div { signed } => {
            result.copy_from_slice(&divide(a, b, signed).0);
            negate_if(signed && a.is_negative() != b.is_negative(), result);
        }
        Op::Rem { signed } => {
            result.copy_from_slice(&divide(a, b, signed).1[..result.len()]);
            negate_if(signed && a.is_negative(), result);
        }
        Op::Shl => {
            result.fill(0);
            deposit(result, a, b.amount());
        }
        Op::LShr | Op::AShr => shift_down(result, a, b.amount(), *op == Op::AShr),
        Op::Eq => small(a.compare(b).is_eq().into()),
        Op::Ult => small(a.compare(b).is_lt().into()),
        Op::Slt => small(b.is_negative().cmp(&a.is_negative()).then(a.compare(b)).is_lt().into()),
        Op::Mux => {
            let chosen = operands[2 - a.word(0) as usize];
            fill(result, |index| chosen.word(index));
        }
        Op::Slice { low } => shift_down(result, a, low.into(), false),
        Op::Extract { stride } => shift_down(result, a, b.amount() * u64::from(stride), false),
        Op::Concat => {
            result.fill(0);
            operands.iter().fold(0, |low, &part| {
                deposit(result, part, low);
                low + u64::from(part.width)
            });
        }
        Op::Replicate => {
            result.fill(0);
            (0..width).step_by(a.width as usize).for_each(|low| deposit(result, a, low.into()));
        }
        Op::ZExt | Op::SExt => fill(result, |index| a.extended(index, *op == Op::SExt)),
        Op::LeadingZeros => {
            let length = |top: usize| top as u32 * 64 + 64 - a.words[top].leading_zeros();
            small((a.width - a.words.iter().rposition(|&word| word != 0).map_or(0, length)).into());
        }
        Op::CountOnes => small(a.words.iter().map(|word| u64::from(word.count_ones())).sum()),
        Op::Float(..) => unreachable!("a float operator has 64 bits at most"),
    }
    result[result.len() - 1] &= mask((width - 1) % 64 + 1);
}

//! Shifters that keep only the bits that are wanted, and note whether any others were set.
//! Large distances come first, so that each rank of multiplexers is narrower than the last.

use crate::Signal;

pub(super) fn any_set(word: Signal<'_>) -> Signal<'_> {
    !word.is(0)
}

/// With `zeros` more bits below it.
pub(super) fn raised(word: Signal<'_>, zeros: u32) -> Signal<'_> {
    if zeros == 0 { word } else { word.circuit.concat(&[word.circuit.constant(zeros, 0), word]) }
}

/// The top `width` bits, with zeros below if there are fewer.
pub(super) fn top(word: Signal<'_>, width: u32) -> Signal<'_> {
    raised(word.above(word.width().saturating_sub(width)), width.saturating_sub(word.width()))
}

/// `word >> amount`, and whether set bits fell out.
pub(super) fn right<'c>(mut word: Signal<'c>, amount: Signal<'c>) -> (Signal<'c>, Signal<'c>) {
    let (circuit, width) = (word.circuit, word.width());
    let ranks = amount.width().min(width.next_power_of_two().ilog2());
    let mut lost = circuit.bit(false);
    if ranks < amount.width() {
        let too_far = any_set(amount.above(ranks));
        (word, lost) = (too_far.mux(word.like(0), word), too_far & any_set(word));
    }
    for rank in (0..ranks).rev() {
        let (taken, distance) = (amount.at(rank), 1 << rank);
        lost = lost | taken & any_set(word.resize(distance));
        word = taken.mux(word.above(distance).resize(width), word);
    }
    (word, lost)
}

/// The top `keep` bits of `word << amount`, and whether any bit below them is set.
pub(super) fn left<'c>(mut word: Signal<'c>, amount: Signal<'c>, keep: u32) -> (Signal<'c>, Signal<'c>) {
    let mut lost = word.circuit.bit(false);
    let below = |word: Signal<'c>, width: u32| match word.width().saturating_sub(width) {
        0 => word.circuit.bit(false),
        rest => any_set(word.resize(rest)),
    };
    for rank in (0..amount.width()).rev() {
        let (taken, distance) = (amount.at(rank), 1 << rank);
        let reach = word.width().min(keep + distance - 1);
        let shifted = top(word, reach + distance).resize(reach);
        lost = lost | taken.mux(below(word, reach + distance), below(word, reach));
        word = taken.mux(shifted, top(word, reach));
    }
    (top(word, keep), lost | below(word, keep))
}

//! The small circuits with state that every kind of design has.

use crate::Signal;

/// `clear` wins over `set`.
pub fn flag<'c>(set: Signal<'c>, clear: Signal<'c>) -> Signal<'c> {
    set.circuit.wire(1).latch(set.circuit.bit(true), set, clear)
}

/// Counts the cycles in which `step` holds, and wraps.
pub fn counter<'c>(width: u32, step: Signal<'c>, clear: Signal<'c>) -> Signal<'c> {
    let count = step.circuit.wire(width);
    count.latch(count.plus(1), step, clear)
}

/// What the signal was this many cycles ago. Nothing resets it.
pub fn later(signal: Signal<'_>, cycles: u32) -> Signal<'_> {
    (0..cycles).fold(signal, |signal, _| signal.held(signal.circuit.bit(true)))
}

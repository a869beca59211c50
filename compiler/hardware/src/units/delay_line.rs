//! Hands a value to the token that comes a fixed number of tokens later.
//!
//! ```text
//! written ─► queue ─► the oldest, in a register ─► read
//!    └──────────────────▲ while the queue is empty
//! ```

use gatecl_netlist::{Signal, named};

use super::parts::counter;
use crate::bits::bits_for;

pub struct DelayLine<'c> {
    pub distance: u32,
    /// A token gives its value, and a token takes one.
    pub written: Signal<'c>,
    pub read: Signal<'c>,
    /// A value may be taken in the cycle in which it is given.
    pub is_forwarded: bool,
}

impl<'c> DelayLine<'c> {
    /// The first tokens find anything.
    pub fn build(&self, value: Signal<'c>, clear: Signal<'c>) -> Signal<'c> {
        let DelayLine { distance, written, read, is_forwarded } = *self;
        let circuit = clear.circuit;
        let [is_primed, is_held, push] = [(); 3].map(|()| circuit.wire(1));
        is_primed.drive(counter(bits_for(distance), read & !is_primed, clear).is(distance.into()));
        let queue = circuit.fifo("values", (distance + 1).next_power_of_two(), push, &[value], clear);
        let is_taken = read & is_primed;
        let (is_open, arrives) = (!is_held | is_taken, written & (is_held | !is_taken));
        queue.pop.drive(is_open & queue.not_empty);
        push.drive(arrives & (!is_open | queue.not_empty));
        is_held.latch(queue.not_empty | arrives, is_open, clear);
        let oldest = queue.not_empty.mux(queue.head[0], value).held(is_open & (queue.not_empty | arrives));
        let result = if is_forwarded { is_held.mux(oldest, value) } else { oldest };
        named!(value, written, read, is_primed, is_held, oldest, result);
        result
    }
}

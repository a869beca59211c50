//! A ring of words in block RAM, whose reader sees a packet only once its writer has kept it.

use gatecl_netlist::{Queue, Signal, counter, later};

use crate::parts::{Flow, promised_queue, ram};

pub struct Packets<'c> {
    pub words: Queue<'c>,
    /// The words that it held a cycle ago, kept or not.
    pub used: Signal<'c>,
}

/// `keep` and `discard` are about the words before that cycle.
pub fn ring<'c>(
    name: &str,
    depth: u32,
    word: Flow<'c>,
    [keep, discard]: [Signal<'c>; 2],
    reset: Signal<'c>,
) -> Packets<'c> {
    let (circuit, bits) = (reset.circuit, depth.ilog2());
    let [written, kept, fetch] = [bits + 1, bits + 1, 1].map(|width| circuit.wire(width));
    written.latch(discard.mux(kept, written.plus(1)), word.valid | discard, reset);
    kept.latch(written, keep, reset);
    let read = counter(bits + 1, fetch, reset);
    let fetched = later(ram(name, read.resize(bits), [written.resize(bits), word.valid, word.data]), 1);
    let arrives = fetch.delayed(reset).delayed(reset);
    let (words, has_room) = promised_queue(&format!("{name}_head"), 4, fetch, (arrives, &[fetched]), reset);
    fetch.drive(has_room & !read.equals(kept));
    Packets { words, used: later(written - read, 1) }
}

//! Gathers a frame, and starts on it only once its checksum is right.

use gatecl_boards::frames::{END, ESCAPE, FLIP, HEADER_WORDS, Operation};
use gatecl_netlist::{Signal, counter, flag, later};

use crate::parts::{checksum, ram};
use crate::uart::Byte;

/// The CRC-32 of any bytes followed by their own.
const RESIDUE: u128 = 0x2144_df1c;
const INDEX_BITS: u32 = 9;

/// Its fields hold from `start` until the shell is no longer busy.
pub struct Request<'c> {
    pub start: Signal<'c>,
    /// With `start`: the last request had the same number, so its reply was lost.
    pub repeated: Signal<'c>,
    operation: Signal<'c>,
    pub rights: Signal<'c>,
    pub number: Signal<'c>,
    pub address: Signal<'c>,
    pub value: Signal<'c>,
    /// The caller drives it, and a cycle later `word` is that word of the frame.
    pub word_index: Signal<'c>,
    pub word: Signal<'c>,
}

impl<'c> Request<'c> {
    pub fn is(&self, operation: Operation) -> Signal<'c> {
        self.operation.is(operation as u128)
    }
}

pub fn receive<'c>(raw: Byte<'c>, busy: Signal<'c>, reset: Signal<'c>) -> Request<'c> {
    let circuit = reset.circuit;
    let [end, escape] = [END, ESCAPE].map(|mark| raw.valid & raw.data.is(mark.into()));
    let escaped = circuit.wire(1).latch(escape, raw.valid, reset);
    let byte = later(escaped.mux(raw.data ^ raw.data.like(FLIP.into()), raw.data), 1);
    let (arrives, clear) = (later(raw.valid & !end & !escape, 1), reset | end);

    let count = counter(INDEX_BITS + 3, arrives, clear);
    let spoiled = flag(arrives & (busy | count.at(INDEX_BITS + 2)), clear);
    let index = later(count.slice(2, INDEX_BITS), 1);
    let is_whole = count.resize(2).is(0) & count.like(HEADER_WORDS as u128).resize(INDEX_BITS).below(index);
    let start =
        (end & !busy & !spoiled & is_whole & checksum(byte, arrives, clear).is(RESIDUE)).delayed(reset);

    let gathered = circuit.wire(32);
    gathered.latch(circuit.concat(&[gathered.above(8), byte]), arrives, reset);
    let complete = later(arrives & !busy & count.resize(2).is(3), 1);
    let [head, address, value] = [0, 1, 2].map(|at| gathered.held(complete & index.is(at)));
    let (number, word_index) = (head.above(16), circuit.wire(INDEX_BITS));
    Request {
        start,
        repeated: number.held(start).equals(number),
        operation: head.resize(3),
        rights: head.slice(8, 2),
        number,
        address,
        value,
        word_index,
        word: ram("frame", word_index, [index, complete, gathered]),
    }
}

//! Queues the requests that arrive whole, without their checksums. One that finds no room is dropped.

use gatecl_boards::frames::{HEADER_WORDS, MAX_DATA_WORDS, Operation};
use gatecl_netlist::{Queue, Signal, counter, flag, later};

use crate::links::Incoming;
use crate::packets::ring;
use crate::parts::{Flow, checksum};

/// The CRC-32 of any bytes followed by their own.
const RESIDUE: u128 = 0x2144_df1c;
const INDEX_BITS: u32 = 9;
/// The ring's count of its words is late by less than this.
const MARGIN: usize = 8;

pub fn receive<'c>(
    &Incoming { word, end, is_kept }: &Incoming<'c>,
    depth: usize,
    reset: Signal<'c>,
) -> Queue<'c> {
    let (circuit, clear) = (reset.circuit, reset | end);
    let index = counter(INDEX_BITS + 1, word.valid, clear);
    let field = |at: u128| word.data.held(word.valid & index.is(at));
    let (operation, count) = (field(0).resize(3), field(2));
    let [reads, writes] = [Operation::ReadMemory, Operation::WriteMemory].map(|it| operation.is(it as u128));
    // Both are there by the word after the header.
    let length = later(writes.mux(count.resize(INDEX_BITS + 1), index.like(0)).plus(HEADER_WORDS as u128), 1);
    let is_too_long = later((reads | writes) & count.like(MAX_DATA_WORDS as u128).below(count), 1);
    let is_sum = !index.below(index.like(HEADER_WORDS as u128)) & index.equals(length);

    let is_crowded = circuit.wire(1);
    let spoiled = flag(word.valid & (is_crowded | index.at(INDEX_BITS)), clear);
    let has_ended = circuit.wire(1).latch(is_sum, word.valid, clear);
    let is_whole = end & has_ended & !spoiled & !is_too_long & checksum(word, clear).is(RESIDUE);
    let verdict = [is_whole, end & !is_whole].map(|it| it.delayed(reset));
    is_kept.drive(verdict[0].delayed(reset));

    let queued =
        Flow { valid: (word.valid & !is_sum & !is_crowded).delayed(reset), data: later(word.data, 1) };
    let packets = ring("requests", depth as u32, queued, verdict, reset);
    is_crowded.drive(later(packets.used.like((depth - MARGIN) as u128).below(packets.used), 1));
    packets.words
}

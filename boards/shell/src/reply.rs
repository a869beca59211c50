//! Sends a reply. A byte takes many cycles on the wire, in which the next one is fetched.

use gatecl_boards::frames::{END, ESCAPE, FLIP, HEADER_WORDS, Operation, VERSION};
use gatecl_netlist::{Signal, counter, flag, later};

use crate::parts::checksum;
use crate::request::Request;
use crate::uart::{self, Byte, Rate};

const INDEX_BITS: u32 = 10;

pub struct Contents<'c> {
    pub status: Signal<'c>,
    pub value: Signal<'c>,
    pub stray: Signal<'c>,
    /// What the last `fetch` read.
    pub word: Signal<'c>,
}

pub struct Reply<'c> {
    pub pin: Signal<'c>,
    pub done: Signal<'c>,
    pub fetch: Signal<'c>,
    pub fetch_index: Signal<'c>,
}

pub fn send<'c>(
    begin: Signal<'c>,
    request: &Request<'c>,
    contents: &Contents<'c>,
    rate: Rate,
    reset: Signal<'c>,
) -> Reply<'c> {
    let circuit = reset.circuit;
    let [take, done, second_half] = [(); 3].map(|()| circuit.wire(1));
    let clear = reset | done;
    let (sending, position) = (flag(begin, clear), counter(INDEX_BITS + 2, take, clear));
    let index = position.above(2);
    let data_words = request
        .is(Operation::ReadMemory)
        .mux(request.value.resize(INDEX_BITS - 1).resize(INDEX_BITS), index.like(0));
    let words = later(data_words.plus(HEADER_WORDS as u128), 1);
    let (is_sum, is_end) = (later(index.equals(words), 1), later(words.below(index), 1));

    let byte = circuit.wire(8);
    let head = circuit.concat(&[byte.like(VERSION.into()), contents.status.resize(8), request.number]);
    let body = (0..).zip([head, contents.value, contents.stray]);
    let body = body.fold(contents.word, |other, (at, word)| index.is(at).mux(word, other));
    let word = is_sum.mux(checksum(byte, take & !is_sum, clear), body);
    byte.drive(later(word.extract(position.resize(2), 8, 8), 1));

    let is_mark = !is_end & (byte.is(END.into()) | byte.is(ESCAPE.into()));
    let first = is_end.mux(byte.like(END.into()), is_mark.mux(byte.like(ESCAPE.into()), byte));
    let data = second_half.mux((byte ^ byte.like(FLIP.into())).held(take), first);
    let valid = circuit.wire(1);
    let (pin, idle) = uart::transmit(Byte { valid, data }, rate, reset);
    valid.drive(idle & sending);
    take.drive(valid & !second_half);
    second_half.latch(take & is_mark, valid, reset);
    done.drive(take & is_end);

    let fetch_index =
        later(request.address.resize(24) + index.resize(24) - circuit.constant(24, HEADER_WORDS as u128), 1);
    Reply { pin, done, fetch: later(take & request.is(Operation::ReadMemory), 2), fetch_index }
}

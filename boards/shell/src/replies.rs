//! Queues each reply whole, as a link cannot wait for memory in the middle of a frame.

use gatecl_boards::frames::{HEADER_WORDS, Operation, VERSION};
use gatecl_netlist::{Signal, counter, flag, later};

use crate::engine::Request;
use crate::links::Outgoing;
use crate::packets::ring;
use crate::parts::{Flow, checksum, level};

/// A reply is begun only while half of that is free.
const QUEUED_WORDS: u32 = 1024;
const QUEUED_REPLIES: u32 = 8;

pub struct Contents<'c> {
    pub status: Signal<'c>,
    pub value: Signal<'c>,
    pub stray: Signal<'c>,
    /// What a read's steps bring.
    pub word: Flow<'c>,
}

pub struct Reply<'c> {
    pub has_room: Signal<'c>,
    pub header_queued: Signal<'c>,
    pub queued: Signal<'c>,
}

pub fn send<'c>(
    request: &Request<'c>,
    contents: &Contents<'c>,
    outgoing: &Outgoing<'c>,
    reset: Signal<'c>,
) -> Reply<'c> {
    let (circuit, bits) = (reset.circuit, outgoing.words.width());
    let [in_header, is_open, queued] = [(); 3].map(|()| circuit.wire(1));
    let position = counter(2, in_header, reset);
    let header_queued = in_header & position.is(3);
    in_header.drive(flag(request.begins_reply, reset | header_queued));
    let head =
        circuit.concat(&[circuit.constant(8, VERSION.into()), contents.status.resize(8), request.number]);
    let header =
        circuit.concat(&[head, contents.value, contents.stray, request.epoch]).extract(position, 32, 32);
    let body = Flow {
        valid: (in_header | contents.word.valid).delayed(reset),
        data: later(in_header.mux(header, contents.word.data), 1),
    };

    let data_words =
        request.is(Operation::ReadMemory).mux(request.value.resize(bits), circuit.constant(bits, 0));
    let length = later(data_words.plus(HEADER_WORDS as u128), 1);
    let is_complete = is_open & counter(bits, body.valid, reset | queued).equals(length);
    is_open.drive(flag(header_queued, reset | is_complete));
    let pushes_sum = is_complete.delayed(reset);
    queued.drive(pushes_sum.delayed(reset));
    let word = Flow {
        valid: body.valid | pushes_sum,
        data: pushes_sum.mux(checksum(body, reset | queued), body.data),
    };
    let packets = ring("replies", QUEUED_WORDS, word, [queued, circuit.bit(false)], reset);

    // By then its first words are at the ring's head.
    let is_offered = (0..4).fold(queued, |it, _| it.delayed(reset));
    let lengths = circuit.fifo("shell.reply_lengths", QUEUED_REPLIES, is_offered, &[later(length, 4)], reset);
    let taken = counter(bits, outgoing.take, reset | lengths.pop);
    outgoing.word.valid.drive(lengths.not_empty & packets.words.not_empty);
    outgoing.word.data.drive(packets.words.head[0]);
    outgoing.words.drive(lengths.head[0].plus(1));
    outgoing.is_last.drive(taken.equals(lengths.head[0]));
    packets.words.pop.drive(outgoing.take);
    lengths.pop.drive(outgoing.take & outgoing.is_last);

    let waiting = level(QUEUED_REPLIES.ilog2() + 1, queued, lengths.pop, reset);
    let is_crowded = waiting.at(QUEUED_REPLIES.ilog2()) | !packets.used.above(QUEUED_WORDS.ilog2() - 1).is(0);
    Reply { has_room: later(!is_crowded, 1), header_queued, queued }
}

//! The ends of the two kinds of link. Each turns its pins into frames of words.

use gatecl_boards::frames::{END, ESCAPE, FLIP};
use gatecl_netlist::{Circuit, Signal, counter, flag, later};

use crate::parts::Flow;
use crate::uart::{self, Rate};

/// An IPv4 address and a UDP port.
const PEER_BITS: u32 = 48;

/// The shell never holds it back.
pub struct Incoming<'c> {
    pub word: Flow<'c>,
    /// Follows a frame's last word.
    pub end: Signal<'c>,
    /// The shell drives it, two cycles after the end of a frame that is whole.
    pub is_kept: Signal<'c>,
}

/// Once a frame's first word is valid, the rest are whenever they are asked for.
pub struct Outgoing<'c> {
    pub word: Flow<'c>,
    pub is_last: Signal<'c>,
    /// Of the whole frame.
    pub words: Signal<'c>,
    pub take: Signal<'c>,
}

impl<'c> Outgoing<'c> {
    pub fn new(circuit: &'c Circuit) -> Self {
        let [valid, data, is_last, words, take] = [1, 32, 1, 9, 1].map(|width| circuit.wire(width));
        Outgoing { word: Flow { valid, data }, is_last, words, take }
    }
}

/// A user port of LiteEth's UDP core. Replies go to the sender of the latest request.
pub fn ethernet<'c>(outgoing: &Outgoing<'c>, reset: Signal<'c>) -> Incoming<'c> {
    let circuit = reset.circuit;
    let input = |name: &str, width| circuit.input(&format!("udp_rx_{name}"), width);
    let (valid, is_kept) = (input("valid", 1).delayed(reset), circuit.wire(1));
    let ends = valid & later(input("last", 1), 1);
    let peer = later(input("peer", PEER_BITS), 1).held(ends).held(is_kept);

    let is_sending = flag(outgoing.word.valid, reset | outgoing.take & outgoing.is_last);
    let valid_out = is_sending & outgoing.word.valid;
    outgoing.take.drive(valid_out & circuit.input("udp_tx_ready", 1));
    for (name, signal) in [
        ("valid", valid_out),
        ("last", outgoing.is_last),
        ("data", outgoing.word.data),
        ("words", outgoing.words.held(!is_sending)),
        ("peer", peer.held(!is_sending)),
    ] {
        circuit.output(&format!("udp_tx_{name}"), signal);
    }
    Incoming { word: Flow { valid, data: later(input("data", 32), 1) }, end: ends.delayed(reset), is_kept }
}

/// The pins `receive` and `transmit`.
pub fn serial<'c>(outgoing: &Outgoing<'c>, rate: Rate, reset: Signal<'c>) -> Incoming<'c> {
    let circuit = reset.circuit;
    circuit.output("transmit", transmit(outgoing, rate, reset));
    let raw = uart::receive(circuit.input("receive", 1), rate, reset);
    let [end, escape] = [END, ESCAPE].map(|mark| raw.valid & raw.data.is(mark.into()));
    let escaped = circuit.wire(1).latch(escape, raw.valid, reset);
    let (byte, arrives) =
        (escaped.mux(raw.data ^ raw.data.like(FLIP.into()), raw.data), raw.valid & !end & !escape);
    let data = circuit.wire(32);
    data.latch(circuit.concat(&[data.above(8), byte]), arrives, reset);
    let valid = (arrives & counter(2, arrives, reset | end).is(3)).delayed(reset);
    Incoming { word: Flow { valid, data }, end: end.delayed(reset), is_kept: circuit.wire(1) }
}

fn transmit<'c>(outgoing: &Outgoing<'c>, rate: Rate, reset: Signal<'c>) -> Signal<'c> {
    let circuit = reset.circuit;
    let [valid, second_half, is_over] = [(); 3].map(|()| circuit.wire(1));
    let takes_byte = valid & !second_half & !is_over;
    let position = counter(2, takes_byte, reset);
    let byte = outgoing.word.data.extract(position, 8, 8);
    outgoing.take.drive(takes_byte & position.is(3));

    let is_mark = byte.is(END.into()) | byte.is(ESCAPE.into());
    let first = is_over.mux(byte.like(END.into()), is_mark.mux(byte.like(ESCAPE.into()), byte));
    let data = second_half.mux((byte ^ byte.like(FLIP.into())).held(takes_byte), first);
    let sent = Flow { valid: valid.delayed(reset), data: later(data, 1) };
    let (pin, idle) = uart::transmit(sent, rate, reset);
    valid.drive(idle & !sent.valid & (outgoing.word.valid | second_half | is_over));
    second_half.latch(takes_byte & is_mark, valid, reset);
    is_over.drive(flag(outgoing.take & outgoing.is_last, reset | valid & !second_half & is_over));
    pin
}

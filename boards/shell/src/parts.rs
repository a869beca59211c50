//! Small pieces that the shell uses throughout.

use gatecl_netlist::{Queue, Ram, ReadPort, Signal, WritePort, balanced};

/// A value in the cycles in which it is valid.
#[derive(Clone, Copy)]
pub struct Flow<'c> {
    pub valid: Signal<'c>,
    pub data: Signal<'c>,
}

/// The CRC-32 of the words since `clear`.
pub fn checksum<'c>(word: Flow<'c>, clear: Signal<'c>) -> Signal<'c> {
    let (circuit, sum) = (clear.circuit, clear.circuit.wire(32));
    let divided = |bit: u32| (0..32).fold(1u32 << bit, |rest, _| (rest >> 1) ^ ((rest & 1) * 0xedb8_8320));
    let mixed = !sum ^ word.data;
    let parity = |bit: u32| {
        let sources = (0..32).filter(|&from| divided(from) >> bit & 1 == 1).map(|from| mixed.at(from));
        balanced(sources, |a, b| a ^ b).expect("each bit has sources")
    };
    sum.latch(!circuit.concat(&(0..32).map(parity).collect::<Vec<_>>()), word.valid, clear)
}

/// How much has come and not yet gone.
pub fn level<'c>(bits: u32, comes: Signal<'c>, goes: Signal<'c>, clear: Signal<'c>) -> Signal<'c> {
    let level = clear.circuit.wire(bits);
    level.latch(
        level + clear.circuit.concat(&[clear.circuit.bit(true), goes.replicate(bits - 1)]),
        comes ^ goes,
        clear,
    )
}

/// A queue whose entries are promised some cycles before they are pushed. Also gives whether one more can be.
pub fn promised_queue<'c>(
    name: &str,
    depth: u32,
    promise: Signal<'c>,
    (push, entry): (Signal<'c>, &[Signal<'c>]),
    clear: Signal<'c>,
) -> (Queue<'c>, Signal<'c>) {
    let queue = clear.circuit.fifo(&format!("shell.{name}"), depth, push, entry, clear);
    let promised = level(depth.ilog2() + 1, promise, queue.pop, clear);
    (queue, !promised.at(depth.ilog2()))
}

/// Gives, a cycle later, the word at `read`. The addresses' width sets the depth.
pub fn ram<'c>(name: &str, read: Signal<'c>, [address, enable, data]: [Signal<'c>; 3]) -> Signal<'c> {
    let circuit = read.circuit;
    let (word, always) = (circuit.wire(data.width()), circuit.bit(true));
    let ram = Ram {
        name: format!("shell.{name}"),
        width: data.width(),
        depth: 1 << read.width(),
        initial: Vec::new(),
        reads: vec![ReadPort { address: read.net, enable: Some(always.net), data: word.net }],
        writes: vec![WritePort { address: address.net, enable: enable.net, data: data.net }],
    };
    circuit.netlist().rams.push(ram);
    word
}

//! Small pieces that the shell uses throughout.

use gatecl_netlist::{Ram, ReadPort, Signal, WritePort};

/// The CRC-32 of the bytes since `clear`.
pub fn checksum<'c>(byte: Signal<'c>, valid: Signal<'c>, clear: Signal<'c>) -> Signal<'c> {
    let sum = byte.circuit.wire(32);
    let divide =
        |rest: Signal<'c>, _| rest.above(1).resize(32) ^ rest.at(0).replicate(32) & rest.like(0xedb8_8320);
    sum.latch(!(0..8).fold(!sum ^ byte.resize(32), divide), valid, clear)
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

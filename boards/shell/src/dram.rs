//! A native port of LiteDRAM's, which asks for a write's data some cycles after it has taken the command.

use gatecl_netlist::{Signal, flag, later, named};

use crate::arbiter::Port;
use crate::parts::level;

/// More than the controller holds.
const WAITING_WRITES: u32 = 16;
const COUNT_BITS: u32 = 6;

/// Gives the status's two bits about the memory.
pub fn serve<'c>(port: &Port<'c>, has_byte_masks: bool, reset: Signal<'c>) -> Signal<'c> {
    let circuit = reset.circuit;
    let input = |name: &str, width| circuit.input(&format!("dram_{name}"), width);
    let (comes, word) = (input("read_valid", 1), input("read_data", port.data.width()));

    // The next command waits in registers, as the controller decodes it in the cycle that takes it.
    let [is_held, leaves, merges, is_merged] = [(); 4].map(|()| circuit.wire(1));
    port.take.drive(port.valid & (!is_held | leaves));
    is_held.latch(port.valid, !is_held | leaves, reset);
    let [writes, index, strobe] = [port.writes, port.index, port.strobe].map(|it| it.held(port.take));
    let data = circuit.wire(port.data.width());
    let kept: Vec<_> = (0..strobe.width())
        .map(|at| strobe.at(at).mux(data.slice(8 * at, 8), word.slice(8 * at, 8)))
        .collect();
    data.latch(is_merged.mux(circuit.concat(&kept), port.data), port.take | is_merged, circuit.bit(false));

    // Without masks a part of a word is read, merged and written. The read waits until no other is under way.
    let is_partial = port.writes & !port.strobe.is(u128::MAX) & circuit.bit(!has_byte_masks);
    merges.latch(is_partial, port.take, reset | is_merged);
    let (is_sent, has_asked) = (circuit.wire(1), circuit.wire(1));
    has_asked.drive(flag(is_sent & merges, reset | is_merged));
    is_merged.drive(has_asked & comes);
    let reads_in_flight = level(COUNT_BITS, is_sent & !writes, comes & !has_asked, reset);

    let whole = if has_byte_masks { strobe } else { strobe.like(u128::MAX) };
    let written = circuit.fifo("shell.written", WAITING_WRITES, leaves & writes, &[data, whole], reset);
    written.pop.drive(written.not_empty & input("write_ready", 1));
    let valid = is_held & !written.full & (!merges | !has_asked & reads_in_flight.is(0));
    is_sent.drive(valid & input("command_ready", 1));
    leaves.drive(is_sent & !merges);
    named!(is_held, merges, has_asked, is_sent, reads_in_flight);
    for (name, signal) in [
        ("command_valid", valid),
        ("command_writes", writes & !merges),
        ("command_index", index),
        ("write_valid", written.not_empty),
        ("write_data", written.head[0]),
        ("write_strobe", written.head[1]),
    ] {
        circuit.output(&format!("dram_{name}"), signal);
    }
    port.read.valid.drive(comes & !has_asked);
    port.read.data.drive(word);
    later(circuit.concat(&[!input("ready", 1), input("failed", 1)]), 1)
}

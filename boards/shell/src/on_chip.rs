//! Global memory in block RAM, for a board without DRAM.

use gatecl_netlist::{Signal, later};

use crate::arbiter::Port;
use crate::parts::ram;

/// The ECP5's block RAM is this many bits of address deep, at most.
const BANK_BITS: u32 = 14;

/// Gives the status's two bits about the memory.
pub fn serve<'c>(port: &Port<'c>, reset: Signal<'c>) -> Signal<'c> {
    port.take.drive(port.valid);
    let strobe = (port.valid & port.writes).mux(port.strobe, port.strobe.like(0));
    port.read.data.drive(banked([port.index, strobe, port.data].map(|it| later(it, 1))));
    port.read.valid.drive((0..3).fold(port.valid & !port.writes, |it, _| it.delayed(reset)));
    reset.circuit.constant(2, 0)
}

/// Gives the word two cycles after its index. A block RAM leaves no time for logic, so a bank is chosen only after
/// each has had a register of its own.
fn banked<'c>([index, strobe, data]: [Signal<'c>; 3]) -> Signal<'c> {
    if index.width() <= BANK_BITS {
        return later(ram("memory", index, [index, strobe, data]), 1);
    }
    let (row, chosen) = (index.resize(BANK_BITS), index.above(BANK_BITS));
    let bank = |number: u128| {
        later(
            ram(&format!("memory{number}"), row, [row, chosen.is(number).mux(strobe, strobe.like(0)), data]),
            1,
        )
    };
    let words: Vec<_> = (0..1 << chosen.width()).map(bank).collect();
    data.circuit.concat(&words).extract(later(chosen, 2), data.width(), data.width())
}

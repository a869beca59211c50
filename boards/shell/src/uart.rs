//! Bytes on a wire: a start bit, eight bits from the lowest, and a stop bit.

use gatecl_netlist::{Signal, later};

use crate::parts::Flow;

const PHASE_BITS: u32 = 24;
const BITS: u128 = 10;

/// The part of a bit that passes in a cycle, so that the clock need not be a multiple of the baud rate.
#[derive(Clone, Copy)]
pub struct Rate(u128);

impl Rate {
    pub fn new(baud: u32, clock_mhz: u32) -> Self {
        Self((u128::from(baud) << PHASE_BITS) / (u128::from(clock_mhz) * 1_000_000))
    }

    /// Pulses once a bit. While `idle` holds, it waits at `phase`.
    fn ticks(self, idle: Signal<'_>, phase: u128) -> Signal<'_> {
        let now = idle.circuit.wire(PHASE_BITS);
        let sum = now.resize(PHASE_BITS + 1).plus(self.0);
        now.drive(later(idle.mux(now.like(phase), sum.resize(PHASE_BITS)), 1));
        sum.at(PHASE_BITS) & !idle
    }
}

pub fn receive<'c>(pin: Signal<'c>, rate: Rate, reset: Signal<'c>) -> Flow<'c> {
    let (circuit, low) = (pin.circuit, later(!pin, 2));
    let (left, data) = (circuit.wire(4), circuit.wire(8));
    let (idle, is_stop) = (left.is(0), left.is(1));
    let (begin, middle) = (idle & low, rate.ticks(idle, 1 << (PHASE_BITS - 1)));
    let glitch = middle & left.is(BITS) & !low;
    left.latch(idle.mux(left.like(BITS), left - left.like(1)), begin | middle, reset | glitch);
    data.latch(circuit.concat(&[data.above(1), !low]), middle & !is_stop, reset);
    Flow { valid: (middle & is_stop & !low).delayed(reset), data }
}

/// Gives the pin, and whether it can take a byte.
pub fn transmit<'c>(byte: Flow<'c>, rate: Rate, reset: Signal<'c>) -> (Signal<'c>, Signal<'c>) {
    let circuit = reset.circuit;
    let (left, lows) = (circuit.wire(4), circuit.wire(9));
    let idle = left.is(0);
    let moves = byte.valid | rate.ticks(idle, 0);
    left.latch(idle.mux(left.like(BITS), left - left.like(1)), moves, reset);
    let framed = circuit.concat(&[circuit.bit(true), !byte.data]);
    lows.latch(idle.mux(framed, lows.above(1).resize(9)), moves, reset);
    (!lows.at(0), idle)
}

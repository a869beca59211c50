//! Chains of registers with neither enable nor reset, which synthesis makes into shift registers.

use rustc_hash::FxHashMap;

use crate::{Driver, Net, Op, Signal, later};

/// How far to look through wiring for fewer bits to hold.
const WIRING_DEPTH: u32 = 3;

#[derive(Default)]
pub(crate) struct Delays<'c> {
    a_cycle_later: FxHashMap<Net, Signal<'c>>,
}

impl<'c> Delays<'c> {
    pub fn mark_steady(&mut self, signal: Signal<'c>) {
        self.a_cycle_later.insert(signal.net, signal);
    }

    pub fn by(&mut self, signal: Signal<'c>, cycles: u32) -> Signal<'c> {
        (0..cycles).fold(signal, |signal, _| self.once(signal, WIRING_DEPTH))
    }

    fn once(&mut self, signal: Signal<'c>, depth: u32) -> Signal<'c> {
        if let Some(&delayed) = self.a_cycle_later.get(&signal.net) {
            return delayed;
        }
        let circuit = signal.circuit;
        let driver = circuit.netlist().nets[signal.net.index()].driver.clone();
        let delayed = match driver {
            Driver::Op(Op::Const(_), _) => signal,
            Driver::Op(op @ (Op::Concat | Op::Replicate | Op::ZExt | Op::SExt), parts) if depth > 0 => {
                let parts: Vec<_> =
                    parts.iter().map(|&it| self.once(circuit.signal(it), depth - 1)).collect();
                circuit.op(op, signal.width(), &parts)
            }
            _ => later(signal, 1),
        };
        self.a_cycle_later.insert(signal.net, delayed);
        delayed
    }
}

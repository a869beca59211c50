//! Registers that hold a value for later, each made once.

use rustc_hash::FxHashMap;

use crate::{Driver, Net, Op, Signal};

/// How far to look through wiring for fewer bits to hold.
const WIRING_DEPTH: u32 = 3;

#[derive(Default)]
pub(crate) struct DelayLines<'c> {
    /// By what each holds, and its enable.
    registers: FxHashMap<(Net, Net), Signal<'c>>,
    steady: FxHashMap<Net, Signal<'c>>,
}

impl<'c> DelayLines<'c> {
    pub fn mark_steady(&mut self, signal: Signal<'c>) {
        self.steady.insert(signal.net, signal);
    }

    pub fn held(&mut self, signal: Signal<'c>, enable: Signal<'c>) -> Signal<'c> {
        self.held_within(WIRING_DEPTH, signal, enable)
    }

    fn held_within(&mut self, depth: u32, signal: Signal<'c>, enable: Signal<'c>) -> Signal<'c> {
        if let Some(&known) = self.steady.get(&signal.net).or(self.registers.get(&(signal.net, enable.net))) {
            return known;
        }
        let circuit = signal.circuit;
        let driver = circuit.netlist().nets[signal.net.index()].driver.clone();
        let held = match driver {
            Driver::Op(Op::Const(_), _) => signal,
            Driver::Op(op @ (Op::Concat | Op::Replicate | Op::ZExt | Op::SExt), parts) if depth > 0 => {
                let part = |&it| self.held_within(depth - 1, circuit.signal(it), enable);
                circuit.op(op, signal.width(), &parts.iter().map(part).collect::<Vec<_>>())
            }
            _ => signal.held(enable),
        };
        *self.registers.entry((signal.net, enable.net)).or_insert(held)
    }
}

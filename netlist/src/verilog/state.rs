//! Registers and RAMs, in the forms that synthesis recognises.

use super::expression::literal;
use super::{CLOCK, Module, names};
use crate::{Net, Ram, Register};

impl Module<'_> {
    /// For a net of one bit that is constant.
    fn fixed(&self, net: Net) -> Option<bool> {
        self.netlist.constant(net).filter(|_| self.netlist.width(net) == 1).map(|bits| !bits.is_zero())
    }

    /// An assignment for each lane of the enable.
    fn guarded(&self, target: &str, data: Net, enable: Net) -> Vec<String> {
        let lanes = self.netlist.width(enable);
        let size = self.netlist.width(data) / lanes;
        let lane = |lane: u32| {
            let (guard, low) = (self.bits(enable, lane, 1), lane * size);
            format!("if ({guard}) {target}[{}:{low}] <= {};", low + size - 1, self.bits(data, low, size))
        };
        match lanes {
            1 if self.fixed(enable) == Some(true) => vec![format!("{target} <= {};", self.name(data))],
            1 => vec![format!("if ({}) {target} <= {};", self.name(enable), self.name(data))],
            _ => (0..lanes).map(lane).collect(),
        }
    }

    fn clocked(&mut self, statements: &[String]) {
        let statement = block(statements);
        self.line(format!("always @(posedge {CLOCK}) {statement}"));
    }

    pub(super) fn register(&mut self, register: &Register) {
        let name = self.name(register.value);
        let mut statements = self.guarded(name, register.next, register.enable);
        if self.fixed(register.reset) != Some(false) {
            let initial = literal(self.netlist.width(register.value), &register.initial);
            let (reset, otherwise) = (self.name(register.reset), block(&statements));
            statements = vec![format!("if ({reset}) {name} <= {initial}; else {otherwise}")];
        }
        self.clocked(&statements);
    }

    pub(super) fn ram(&mut self, index: usize, ram: &Ram) {
        let Ram { width, depth, .. } = *ram;
        let (name, at) = (names::private(&ram.name, 'm', index), names::private("word", 'w', index));
        self.line(format!("reg [{}:0] {name} [0:{}];", width - 1, depth - 1));
        let first_zero = ram.initial.len();
        for (address, word) in ram.initial.iter().enumerate() {
            self.line(format!("initial {name}[{address}] = {};", literal(width, word)));
        }
        if first_zero < depth as usize {
            // Yosys's time for this loop grows with the square of its length.
            let is_long = ram.initial.is_empty() && depth > 1024;
            is_long.then(|| self.line("`ifndef GATECL_RAM_STARTS_AT_ZERO".into()));
            self.line(format!("integer {at};"));
            self.line(format!(
                "initial for ({at} = {first_zero}; {at} < {depth}; {at} = {at} + 1) {name}[{at}] = {width}'h0;"
            ));
            is_long.then(|| self.line("`endif".into()));
        }

        let address_width = depth.next_power_of_two().ilog2().max(1);
        let word =
            |module: &Self, address| format!("{name}[{}]", module.resized(address, address_width, false));
        let mut statements = Vec::new();
        for port in &ram.reads {
            let (data, word) = (self.name(port.data), word(self, port.address));
            match port.enable {
                Some(enable) => statements.push(format!("if ({}) {data} <= {word};", self.name(enable))),
                None => self.line(format!("assign {data} = {word};")),
            }
        }
        for port in &ram.writes {
            let lanes = self.guarded(&word(self, port.address), port.data, port.enable);
            let bits = self.netlist.width(port.address);
            if bits < 32 && 1 << bits <= depth {
                statements.extend(lanes);
            } else {
                statements.push(format!(
                    "if ({} < {bits}'d{depth}) {}",
                    self.name(port.address),
                    block(&lanes)
                ));
            }
        }
        if !statements.is_empty() {
            self.clocked(&statements);
        }
    }
}

fn block(statements: &[String]) -> String {
    match statements {
        [only] => only.clone(),
        _ => format!("begin\n        {}\n    end", statements.join("\n        ")),
    }
}

//! Registers and RAMs, in the forms that synthesis recognises.

use rustc_hash::FxHashMap;

use super::CLOCK;
use super::expression::literal;
use super::module::Writer;
use crate::{Bits, Net, Ram, Register};

impl<'a> Writer<'a> {
    /// Each net that an `always` block assigns, with its value at power-on.
    pub fn initial_values(&self) -> impl Iterator<Item = (Net, Bits)> + use<'a> {
        let reads = self.body.rams.iter().flat_map(|ram| &ram.reads).filter(|port| port.enable.is_some());
        let registers = self.body.registers.iter().map(|it| (it.value, it.initial.clone()));
        registers.chain(reads.map(|port| (port.data, Bits::default())))
    }

    /// For a net of one bit that is constant.
    fn fixed(&self, net: Net) -> Option<bool> {
        self.body.constant(net).filter(|_| self.body.width(net) == 1).map(|bits| !bits.is_zero())
    }

    fn target(&self, net: Net) -> String {
        self.select(net, 0, self.body.width(net))
    }

    /// Assigns each target its data, in each lane that the enable allows.
    fn guarded(&self, enable: Net, assignments: &[(String, Net)]) -> Vec<String> {
        let lanes = self.body.width(enable);
        let assign = |lane: u32, (target, data): &(String, Net)| {
            let size = self.body.width(*data) / lanes;
            let part = if lanes == 1 {
                String::new()
            } else {
                format!("[{}:{}]", (lane + 1) * size - 1, lane * size)
            };
            format!("{target}{part} <= {};", self.bits(*data, lane * size, size))
        };
        let statements = |lane| assignments.iter().map(|it| assign(lane, it)).collect::<Vec<_>>();
        if self.fixed(enable) == Some(true) {
            return statements(0);
        }
        (0..lanes)
            .map(|lane| format!("if ({}) {}", self.bits(enable, lane, 1), block(&statements(lane))))
            .collect()
    }

    fn always(&mut self, statements: &[String]) {
        self.gap();
        self.line(format!("always @(posedge {CLOCK}) {}", compound(statements)));
    }

    /// Those that share a reset and an enable share a block.
    pub fn registers(&mut self) {
        let constant = |(net, bits): (Net, Bits), operator: &str| {
            format!("{} {operator} {};", self.target(net), literal(self.body.width(net), &bits))
        };
        let initial: Vec<_> = self.initial_values().map(|it| constant(it, "=")).collect();
        let (mut groups, mut places) = (Vec::<Vec<&Register>>::new(), FxHashMap::default());
        for it in &self.body.registers {
            let place = *places.entry((it.reset, it.enable)).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(it);
        }
        let statements = |group: &Vec<&Register>| {
            let assignments: Vec<_> = group.iter().map(|it| (self.target(it.value), it.next)).collect();
            let updates = self.guarded(group[0].enable, &assignments);
            if self.fixed(group[0].reset) == Some(false) {
                return updates;
            }
            let resets: Vec<_> =
                group.iter().map(|it| constant((it.value, it.initial.clone()), "<=")).collect();
            let (reset, space) = (self.whole(group[0].reset), if resets.len() == 1 { '\n' } else { ' ' });
            vec![format!("if ({reset}) {}{space}else {}", block(&resets), block(&updates))]
        };
        let blocks: Vec<_> = groups.iter().map(statements).collect();
        if !initial.is_empty() {
            self.gap();
            self.line(format!("initial {}", block(&initial)));
        }
        blocks.iter().for_each(|it| self.always(it));
    }

    pub fn ram(&mut self, ram: &Ram) {
        let Ram { width, depth, .. } = *ram;
        let name = self.namespace.fresh(&ram.name);
        self.gap();
        self.line(format!("reg [{}:0] {name} [0:{}];", width - 1, depth - 1));
        let first_zero = ram.initial.len();
        for (address, word) in ram.initial.iter().enumerate() {
            self.line(format!("initial {name}[{address}] = {};", literal(width, word)));
        }
        if first_zero < depth as usize {
            // Yosys's time for this loop grows with the square of its length.
            let is_long = ram.initial.is_empty() && depth > 1024;
            let at = self.namespace.fresh(&format!("{name}_index"));
            is_long.then(|| self.line("`ifndef GATECL_RAM_STARTS_AT_ZERO"));
            self.line(format!("integer {at};"));
            self.line(format!("initial for ({at} = {first_zero}; {at} < {depth}; {at} = {at} + 1)"));
            self.line(format!("    {name}[{at}] = {width}'d0;"));
            is_long.then(|| self.line("`endif"));
        }

        let address_width = depth.next_power_of_two().ilog2().max(1);
        let word =
            |writer: &Self, address| format!("{name}[{}]", writer.resized(address, address_width, false));
        let mut statements = Vec::new();
        for port in &ram.reads {
            let (data, word) = (self.target(port.data), word(self, port.address));
            match port.enable {
                Some(enable) => statements.push(format!("if ({}) {data} <= {word};", self.whole(enable))),
                None => self.line(format!("assign {data} = {word};")),
            }
        }
        let is_past_the_end = |address: &Bits| address.word(0) >= depth.into();
        for port in
            ram.writes.iter().filter(|it| !self.body.constant(it.address).is_some_and(is_past_the_end))
        {
            let lanes = self.guarded(port.enable, &[(word(self, port.address), port.data)]);
            let bits = self.body.width(port.address);
            if bits < 32 && 1 << bits <= depth {
                statements.extend(lanes);
            } else {
                statements.push(format!(
                    "if ({} < {bits}'d{depth}) {}",
                    self.whole(port.address),
                    block(&lanes)
                ));
            }
        }
        if !statements.is_empty() {
            self.always(&statements);
        }
    }
}

fn compound(statements: &[String]) -> String {
    format!("begin\n    {}\nend", statements.join("\n").replace('\n', "\n    "))
}

fn block(statements: &[String]) -> String {
    match statements {
        [only] => only.clone(),
        _ => compound(statements),
    }
}

//! Instances of other modules, and of the FIFOs'.

use super::CLOCK;
use super::expression::joined;
use super::module::Writer;
use crate::{Fifo, Instantiation, Net};

impl Writer<'_> {
    pub fn instances(&mut self) {
        self.module.instances.iter().for_each(|it| self.instance(it));
        self.body.fifos.iter().for_each(|it| self.fifo(it));
    }

    fn driven(&self, net: Net) -> String {
        self.select(net, 0, self.body.width(net))
    }

    fn instantiate(&mut self, module: &str, name: &str, pins: &[(&str, String)]) {
        let column = pins.iter().map(|pin| pin.0.len()).max().unwrap_or(0);
        let pin = |(pin, net): &(_, String)| format!("    .{pin:column$} ({})", net.replace('\n', "\n    "));
        self.gap();
        self.line(format!("{module} {name} (\n{}\n);", pins.iter().map(pin).collect::<Vec<_>>().join(",\n")));
    }

    fn instance(&mut self, instance: &Instantiation) {
        let module = &self.library.written[instance.module.index()];
        // A signal of the module that had the instance's name would hide it.
        let name = self.namespace.fresh_unless(&instance.name, |name| module.identifiers.contains(name));
        let inputs = instance.inputs.iter().map(|&net| self.whole(net));
        let nets = inputs.chain(instance.outputs.iter().map(|&net| self.driven(net)));
        let clock = module.is_clocked.then(|| (CLOCK, CLOCK.into()));
        let pins: Vec<_> = clock.into_iter().chain(module.ports.iter().map(|it| &**it).zip(nets)).collect();
        self.instantiate(&module.name, &name, &pins);
    }

    fn fifo(&mut self, fifo: &Fifo) {
        let mut pins = vec![(CLOCK, CLOCK.into())];
        let controls = [("clear", fifo.clear), ("push", fifo.push), ("pop", fifo.pop)];
        pins.extend(controls.map(|(pin, net)| (pin, self.whole(net))));
        let module = if fifo.fields.is_empty() {
            format!("{} #(.DEPTH({}))", self.library.token_fifo, fifo.depth)
        } else {
            let word = |parts: Vec<String>| if parts.len() == 1 { parts.concat() } else { joined(&parts) };
            pins.push(("entry", word(fifo.fields.iter().rev().map(|it| self.whole(it.input)).collect())));
            pins.push(("head", word(fifo.fields.iter().rev().map(|it| self.driven(it.head)).collect())));
            let width: u64 = fifo.fields.iter().map(|it| u64::from(self.body.width(it.head))).sum();
            format!("{} #(.DEPTH({}), .WIDTH({width}))", self.library.fifo, fifo.depth)
        };
        pins.extend([("not_empty", self.driven(fifo.not_empty)), ("full", self.driven(fifo.full))]);
        let name = self.namespace.fresh(&format!("{}_fifo", fifo.name));
        self.instantiate(&module, &name, &pins);
    }
}

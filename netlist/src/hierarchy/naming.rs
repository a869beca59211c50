//! Finds names for the nets that nobody named, from the primitives and ports that they connect.
//! The names are any text and may repeat: the Verilog writer makes identifiers of them.

use rustc_hash::FxHashMap;

use super::Module;
use crate::{Driver, Name, Net, Netlist, Op};

/// How far a name is followed back through FIFOs, registers and wiring.
const LONGEST_TRAIL: usize = 1024;

/// What each net of a flat netlist carries, by the name that it has where it comes from.
pub(crate) struct Stems {
    names: Vec<Option<String>>,
    /// The net of which this one is a later, narrower, wider or masked copy.
    sources: Vec<Option<Net>>,
}

impl Stems {
    pub fn of(flat: &Netlist) -> Stems {
        let mut names = NetNames::none(flat);
        let (at_source, elsewhere): (Vec<_>, Vec<_>) =
            flat.names.iter().partition(|it| it.instance == flat.owner(it.net));
        at_source.iter().for_each(|it| names.offer(it.net, || it.name.clone()));
        flat.inputs.iter().chain(&flat.outputs).for_each(|it| names.offer(it.net, || it.name.clone()));
        elsewhere.iter().for_each(|it| names.offer(it.net, || it.name.clone()));

        let copied = |driver: &Driver| match driver {
            Driver::Op(Op::Slice { .. } | Op::ZExt | Op::SExt, operands) => Some(operands[0]),
            Driver::Op(Op::Mux, operands) => flat.constant(operands[2]).map(|_| operands[1]),
            _ => None,
        };
        let mut sources: Vec<_> = flat.nets.iter().map(|node| copied(&node.driver)).collect();
        flat.registers.iter().for_each(|it| sources[it.value.index()] = Some(it.next));
        flat.fifos.iter().flat_map(|it| &it.fields).for_each(|it| sources[it.head.index()] = Some(it.input));
        Stems { names: names.0, sources }
    }

    fn trail(&self, net: Net) -> impl Iterator<Item = Net> {
        std::iter::successors(Some(net), |net| self.sources[net.index()]).take(LONGEST_TRAIL)
    }

    pub fn get(&self, net: Net) -> Option<&str> {
        self.trail(net).find_map(|net| self.names[net.index()].as_deref())
    }

    /// Names each field of a FIFO after what it carries: if it can, as the FIFO's own instance calls
    /// that, so that equal instances stay equal.
    pub fn name_fields(&self, flat: &mut Netlist) {
        let local: FxHashMap<_, _> =
            flat.names.iter().rev().map(|it| ((it.instance, it.net), &*it.name)).collect();
        let mut names = Vec::new();
        for (fifo, field) in flat.fifos.iter().flat_map(|fifo| fifo.fields.iter().map(move |it| (fifo, it))) {
            let instance = flat.owner(fifo.not_empty);
            let own = self.trail(field.input).find_map(|net| local.get(&(instance, net)).copied());
            let name = own.or_else(|| self.get(field.input)).map(|stem| format!("{}_{stem}", fifo.name));
            names.extend(name.map(|name| Name { name, net: field.head, instance }));
        }
        flat.names.extend(names);
    }
}

/// For each net of a module.
pub(crate) struct NetNames(pub Vec<Option<String>>);

impl NetNames {
    fn none(netlist: &Netlist) -> NetNames {
        NetNames(vec![None; netlist.nets.len()])
    }

    /// A net keeps the first name that it is offered.
    fn offer(&mut self, net: Net, name: impl FnOnce() -> String) {
        self.0[net.index()].get_or_insert_with(name);
    }

    /// The names that say what a net means: its own, and those of the pins that drive it.
    pub fn given(module: &Module, modules: &[Module]) -> NetNames {
        let (body, mut names) = (&module.body, NetNames::none(&module.body));
        let named = body.ports_and_names().filter(|(name, _)| !name.is_empty());
        named.for_each(|(name, net)| names.offer(net, || name.into()));
        for fifo in &body.fifos {
            names.offer(fifo.not_empty, || format!("{}_not_empty", fifo.name));
            names.offer(fifo.full, || format!("{}_full", fifo.name));
            for (index, field) in fifo.fields.iter().enumerate() {
                names.offer(field.head, || format!("{}_head{index}", fifo.name));
            }
        }
        for ram in &body.rams {
            ram.reads.iter().for_each(|port| names.offer(port.data, || format!("{}_read_data", ram.name)));
        }

        let mut is_input = vec![false; body.nets.len()];
        body.inputs.iter().for_each(|port| is_input[port.net.index()] = true);
        let mut pins = Vec::new();
        for instance in &module.instances {
            let inner = &modules[instance.module.index()].body;
            let inputs = inner.inputs.iter().zip(&instance.inputs).filter(|(_, net)| is_input[net.index()]);
            // An operator's inputs are only letters.
            let inputs = inputs.filter(|(port, _)| port.name.len() > 1);
            let connections = inner.outputs.iter().zip(&instance.outputs).chain(inputs);
            pins.extend(connections.map(|(port, &net)| (&instance.name, &*port.name, net)));
        }
        // A pin's name stands alone if it means one net here, and is more than an output's one word.
        let mut meanings = FxHashMap::default();
        for (name, net) in pins.iter().map(|it| (it.1, it.2)).chain(body.ports_and_names()) {
            let only = meanings.entry(name).or_insert(Some(net));
            *only = only.filter(|&first| first == net);
        }
        for (instance, pin, net) in pins {
            let stands_alone = meanings[pin].is_some() && (is_input[net.index()] || pin.contains('_'));
            names.offer(net, || if stands_alone { pin.into() } else { format!("{instance}_{pin}") });
        }
        names
    }

    /// Names the other nets after the pins that they feed, or else after their operators.
    pub fn completed(mut self, body: &Netlist) -> Vec<String> {
        for fifo in &body.fifos {
            for (pin, net) in [("push", fifo.push), ("pop", fifo.pop), ("clear", fifo.clear)] {
                self.offer(net, || format!("{}_{pin}", fifo.name));
            }
        }
        for ram in &body.rams {
            let reads = ram.reads.iter().map(|it| ("read_address", it.address));
            let writes = ram.writes.iter().flat_map(|it| {
                [("write_address", it.address), ("write_enable", it.enable), ("write_data", it.data)]
            });
            reads.chain(writes).for_each(|(pin, net)| self.offer(net, || format!("{}_{pin}", ram.name)));
        }
        for it in &body.registers {
            match &body.nets[it.next.index()].driver {
                Driver::Op(Op::Add, operands) if operands[0] == it.value => {
                    self.offer(it.value, || "count".into())
                }
                Driver::Op(Op::Const(_), _) => self.offer(it.value, || "flag".into()),
                _ => {}
            }
            let Some(name) = self.0[it.value.index()].clone() else { continue };
            for (pin, net) in [("next", it.next), ("enable", it.enable), ("reset", it.reset)] {
                if matches!(body.nets[net.index()].driver, Driver::Op(..)) {
                    self.offer(net, || format!("{name}_{pin}"));
                }
            }
        }
        for (net, node) in (0..).map(Net).zip(&body.nets) {
            let Driver::Op(op, operands) = &node.driver else { continue };
            let Some(of) = operands.first().and_then(|it| self.0[it.index()].clone()) else { continue };
            match (op, operands.get(1).and_then(|&it| body.constant(it))) {
                (Op::Not, _) => self.offer(net, || format!("not_{of:.80}")),
                (Op::ZExt | Op::SExt, _) => self.offer(net, || format!("{of:.80}_extended")),
                (Op::Slice { low }, _) => {
                    self.offer(net, || format!("{of:.80}_{}_{low}", low + node.width - 1))
                }
                (Op::Eq, Some(value)) if value.length() < 32 => {
                    self.offer(net, || format!("{of:.80}_is_{}", value.word(0)));
                }
                _ => {}
            }
        }
        let mut counts = FxHashMap::default();
        let mut numbered = |net: Net| {
            let word = match &body.nets[net.index()].driver {
                Driver::Op(op, _) => op.mnemonic(),
                _ => "value".into(),
            };
            let count = counts.entry(word.clone()).or_insert(0);
            *count += 1;
            format!("{word}_{count}")
        };
        // For each register in a chain of delays: the net at its start, and how many registers later it is.
        let mut delays = FxHashMap::default();
        for it in &body.registers {
            if self.0[it.value.index()].is_some() {
                continue;
            }
            self.offer(it.next, || numbered(it.next));
            let (start, count) = delays.get(&it.next).copied().unwrap_or((it.next, 0));
            let is_delay = count > 0 || body.constant(it.enable).is_some();
            delays.insert(it.value, (start, count + 1));
            let (source, suffix) = (start, if is_delay { format!("d{}", count + 1) } else { "held".into() });
            let source = self.0[source.index()].as_deref().unwrap_or_default();
            self.0[it.value.index()] = Some(format!("{source:.80}_{suffix}"));
        }
        (0..).zip(self.0).map(|(net, name)| name.unwrap_or_else(|| numbered(Net(net)))).collect()
    }
}

pub(super) fn name_ports<'a>(module: &mut Module, modules: &[Module], stem: impl Fn(Net) -> Option<&'a str>) {
    let mut names = NetNames::given(module, modules);
    let body = &mut module.body;
    for port in body.inputs.iter().chain(&body.outputs) {
        stem(port.net).inspect(|&stem| names.offer(port.net, || stem.into()));
    }
    let names = names.completed(body);
    body.inputs
        .iter_mut()
        .chain(&mut body.outputs)
        .for_each(|port| port.name = names[port.net.index()].clone());
}

//! Clocks a netlist in the plainest way, straight from the rules of its primitives.

use std::collections::{HashMap, VecDeque};

use gatecl_netlist::*;

pub struct Clocked<'a> {
    netlist: &'a Netlist,
    order: Vec<Unit>,
    origins: Vec<Origin>,
    nets: Vec<Bits>,
    rams: Vec<HashMap<u64, Bits>>,
    fifos: Vec<VecDeque<Vec<Bits>>>,
    /// By pipeline and time: whether a token is there, and what each step gave it.
    tokens: Vec<VecDeque<(bool, Vec<Bits>)>>,
}

fn merged(old: &Bits, new: &Bits, width: u32, enable: &Bits, lanes: u32) -> Bits {
    (0..width)
        .map(|bit| if enable.bit(bit / (width / lanes)) { new.bit(bit) } else { old.bit(bit) })
        .collect()
}

impl<'a> Clocked<'a> {
    pub fn new(netlist: &'a Netlist) -> Self {
        let mut nets = vec![Bits::default(); netlist.nets.len()];
        netlist.registers.iter().for_each(|it| nets[it.value.index()] = it.initial.clone());
        let empty =
            |it: &Pipeline| vec![(false, vec![Bits::default(); it.steps.len()]); it.length() as usize + 1];
        Clocked {
            netlist,
            order: netlist.order().unwrap(),
            origins: netlist.origins(),
            nets,
            rams: netlist.rams.iter().map(|ram| (0..).zip(ram.initial.clone()).collect()).collect(),
            fifos: vec![VecDeque::new(); netlist.fifos.len()],
            tokens: netlist.pipelines.iter().map(|it| empty(it).into()).collect(),
        }
    }

    fn get(&self, net: Net) -> Bits {
        self.nets[net.index()].clone()
    }

    fn holds(&self, net: Net) -> bool {
        !self.get(net).is_zero()
    }

    fn read(&self, ram: usize, port: &ReadPort) -> Bits {
        self.rams[ram].get(&self.get(port.address).word(0)).cloned().unwrap_or_default()
    }

    fn net(&self, net: Net, inputs: &[Bits]) -> Bits {
        let (netlist, bit) = (self.netlist, |value: bool| Bits::from(u128::from(value)));
        match (self.origins[net.index()], &netlist.nets[net.index()].driver) {
            (_, Driver::Wire(net)) => self.get(*net),
            (_, Driver::Op(op, operands)) => {
                let value =
                    |net: &Net| Value { words: self.nets[net.index()].words(), width: netlist.width(*net) };
                op.fold(netlist.width(net), &operands.iter().map(value).collect::<Vec<_>>())
            }
            (Origin::Input(index), _) => inputs[index].clone(),
            (Origin::Read { ram, port }, _) if netlist.rams[ram].reads[port].enable.is_none() => {
                self.read(ram, &netlist.rams[ram].reads[port])
            }
            (Origin::NotEmpty(fifo), _) => bit(!self.fifos[fifo].is_empty()),
            (Origin::Full(fifo), _) => bit(self.fifos[fifo].len() == netlist.fifos[fifo].depth as usize),
            (Origin::Head { fifo, field }, _) => {
                self.fifos[fifo].front().map(|it| it[field].clone()).unwrap_or_default()
            }
            (Origin::Tap { pipeline, tap }, _) => match netlist.pipelines[pipeline].taps[tap] {
                Tap { time: 0, step: None, .. } => self.get(netlist.pipelines[pipeline].enter),
                Tap { time, step: None, .. } => bit(self.tokens[pipeline][time as usize].0),
                Tap { time, step: Some(step), .. } => {
                    self.tokens[pipeline][time as usize].1[step as usize].clone()
                }
            },
            _ => self.get(net),
        }
    }

    /// Gives the outputs, as they are before the clock's edge.
    pub fn cycle(&mut self, inputs: &[Bits]) -> Vec<Bits> {
        for unit in self.order.clone() {
            match unit {
                Unit::Net(net) => self.nets[net.index()] = self.net(net, inputs),
                Unit::Step { pipeline, step } => {
                    let steps = &self.netlist.pipelines[pipeline].steps;
                    let Step { source, width, start, .. } = &steps[step];
                    let token = &self.tokens[pipeline][*start as usize].1;
                    let value = |&it: &u32| Value {
                        words: token[it as usize].words(),
                        width: steps[it as usize].width,
                    };
                    self.tokens[pipeline][*start as usize].1[step] = match source {
                        Source::Input(net) | Source::Steady(net) => self.get(*net),
                        Source::Op(op, operands) => {
                            op.fold(*width, &operands.iter().map(value).collect::<Vec<_>>())
                        }
                    };
                }
            }
        }
        let outputs = self.netlist.outputs.iter().map(|port| self.get(port.net)).collect();
        self.edge();
        outputs
    }

    fn edge(&mut self) {
        let (netlist, mut changes) = (self.netlist, Vec::new());
        let write = |this: &Self, old: &Bits, data: Net, enable: Net| {
            merged(old, &this.get(data), netlist.width(data), &this.get(enable), netlist.width(enable))
        };
        for it in &netlist.registers {
            let next = write(self, &self.get(it.value), it.next, it.enable);
            changes.push((it.value, if self.holds(it.reset) { it.initial.clone() } else { next }));
        }
        for (index, ram) in netlist.rams.iter().enumerate() {
            let enabled = ram.reads.iter().filter(|port| port.enable.is_some_and(|net| self.holds(net)));
            changes.extend(enabled.map(|port| (port.data, self.read(index, port))));
            for port in &ram.writes {
                let address = self.get(port.address).word(0);
                let old = self.rams[index].remove(&address).unwrap_or_default();
                let new = write(self, &old, port.data, port.enable);
                self.rams[index].insert(address, new);
            }
        }
        for (index, fifo) in netlist.fifos.iter().enumerate() {
            let entry =
                self.holds(fifo.push).then(|| fifo.fields.iter().map(|it| self.get(it.input)).collect());
            self.fifos[index].extend(entry);
            let leaving =
                if self.holds(fifo.clear) { self.fifos[index].len() } else { self.holds(fifo.pop).into() };
            self.fifos[index].drain(..leaving);
        }
        for (index, pipeline) in netlist.pipelines.iter().enumerate() {
            let (enter, clear) = (self.holds(pipeline.enter), self.holds(pipeline.clear));
            self.tokens[index][0].0 = enter;
            self.tokens[index].iter_mut().for_each(|token| token.0 &= !clear);
            self.tokens[index].rotate_right(1);
        }
        changes.into_iter().for_each(|(net, value)| self.nets[net.index()] = value);
    }
}

pub fn random_bits(rng: &mut fastrand::Rng, width: u32) -> Bits {
    let (kind, length) = (rng.u8(..6), rng.u32(..=width));
    (0..width)
        .map(|bit| {
            [false, true, bit < length, bit < 3 && rng.bool()]
                .get(usize::from(kind))
                .copied()
                .unwrap_or(rng.bool())
        })
        .collect()
}

/// What the outputs show in each cycle, for inputs that depend on the seed alone.
pub fn trace(netlist: &Netlist, seed: u64, cycles: usize) -> Vec<Vec<Bits>> {
    let (mut rng, mut clocked) = (fastrand::Rng::with_seed(seed), Clocked::new(netlist));
    let mut inputs =
        || netlist.inputs.iter().map(|it| random_bits(&mut rng, netlist.width(it.net))).collect::<Vec<_>>();
    (0..cycles).map(|_| clocked.cycle(&inputs())).collect()
}

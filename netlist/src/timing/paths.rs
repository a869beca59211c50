//! Static timing: the longest path from one clock edge to the next, without lowering the design.

use smallvec::SmallVec;

use super::{Arrival, Delays};
use crate::area::is_in_luts;
use crate::bodies::Operator;
use crate::primitives::DEEPEST_IN_LUTS;
use crate::{Driver, InstanceId, Net, Netlist, Op, Origin, Source, Unit};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LongestPath {
    /// As [`Delays`] counts.
    pub logic: u32,
    pub ends_in: InstanceId,
}

struct Timer<'a> {
    netlist: &'a Netlist,
    delays: &'a Delays,
    nets: Vec<Arrival>,
    /// By pipeline: when each step's result is there, in the cycle in which it is ready.
    steps: Vec<Vec<Arrival>>,
    longest: LongestPath,
}

impl Netlist {
    /// Of a simplified netlist whose inputs come this late.
    pub fn longest_path(&self, delays: &Delays, input_arrival: u32) -> LongestPath {
        let steps = self.pipelines.iter().map(|it| vec![Arrival::default(); it.steps.len()]).collect();
        let mut timer = Timer {
            netlist: self,
            delays,
            nets: vec![Arrival::default(); self.nets.len()],
            steps,
            longest: LongestPath::default(),
        };
        let (origins, chains) = (self.origins(), self.shift_registers());
        for unit in self.order().expect("it is simplified") {
            match unit {
                Unit::Step { pipeline, step } => timer.steps[pipeline][step] = timer.step(pipeline, step),
                Unit::Net(net) => {
                    timer.nets[net.index()] = match origins[net.index()] {
                        Origin::Input(_) => input_arrival.into(),
                        Origin::Register(index) if chains[index].is_in_luts() => delays.shift_register.into(),
                        origin => timer.net(net, origin),
                    }
                }
            }
        }
        timer.sample_all();
        timer.longest
    }
}

impl Timer<'_> {
    fn net(&self, net: Net, origin: Origin) -> Arrival {
        let (netlist, delays) = (self.netlist, self.delays);
        match (origin, &netlist.nets[net.index()].driver) {
            (Origin::Logic, Driver::Op(op, operands)) => {
                let shape = |&it: &Net| (netlist.width(it), netlist.constant(it).is_some());
                let shapes: SmallVec<[_; 3]> = operands.iter().map(shape).collect();
                let arrivals: SmallVec<[_; 3]> = operands.iter().map(|it| self.nets[it.index()]).collect();
                delays.after(op, netlist.width(net), &shapes, &arrivals)
            }
            (Origin::Read { ram, port }, _) => match netlist.rams[ram].reads[port] {
                ref port if port.enable.is_none() => {
                    delays.lut_ram.max(self.nets[port.address.index()].time + delays.level).into()
                }
                _ if is_in_luts(&netlist.rams[ram], netlist) => 0.into(),
                _ => delays.block_ram.into(),
            },
            (Origin::Head { fifo, .. }, _) if netlist.fifos[fifo].depth <= DEEPEST_IN_LUTS => {
                delays.lut_ram.into()
            }
            (Origin::Tap { pipeline, tap }, _) => {
                let (it, tap) = (&netlist.pipelines[pipeline], &netlist.pipelines[pipeline].taps[tap]);
                match tap.step {
                    Some(step) => self.step_at(pipeline, step, tap.time),
                    None if tap.time == 0 => self.nets[it.enter.index()],
                    None => 0.into(),
                }
            }
            _ => 0.into(),
        }
    }

    fn step_at(&self, pipeline: usize, step: u32, time: u32) -> Arrival {
        let is_fresh = self.netlist.pipelines[pipeline].steps[step as usize].ready() == time;
        if is_fresh { self.steps[pipeline][step as usize] } else { 0.into() }
    }

    fn step(&mut self, pipeline: usize, step: usize) -> Arrival {
        let it = &self.netlist.pipelines[pipeline];
        let (step, place) = (&it.steps[step], it.taps[0].net);
        let (op, operands) = match &step.source {
            Source::Input(net) | Source::Steady(net) => return self.nets[net.index()],
            Source::Op(op, operands) => (op, operands),
        };
        let shape = |&at: &u32| {
            let operand = &it.steps[at as usize];
            (operand.width, matches!(operand.source, Source::Op(Op::Const(_), _)))
        };
        let shapes: SmallVec<[_; 3]> = operands.iter().map(shape).collect();
        let arrivals: SmallVec<[_; 3]> =
            operands.iter().map(|&it| self.step_at(pipeline, it, step.start)).collect();
        let end = if op.has_body() && step.latency > 0 {
            let operator = Operator::new(op, step.width, shapes.iter().map(|it| it.0), step.latency);
            let figures = operator.figures(self.delays);
            figures
                .longest_path
                .max(figures.input_delay + arrivals.iter().map(|it| it.time).max().unwrap_or(0))
                .into()
        } else {
            self.delays.after(op, step.width, &shapes, &arrivals)
        };
        self.longest = self.longest.max(LongestPath { logic: end.time, ends_in: self.netlist.owner(place) });
        if step.latency == 0 { end } else { 0.into() }
    }

    /// `place` is a net of what samples them.
    fn sample(&mut self, place: Net, setup: u32, nets: impl IntoIterator<Item = Net>) {
        let logic = nets.into_iter().map(|it| self.nets[it.index()].time + setup).max().unwrap_or(0);
        self.longest = self.longest.max(LongestPath { logic, ends_in: self.netlist.owner(place) });
    }

    fn sample_all(&mut self) {
        let (netlist, setup) = (self.netlist, self.delays.ram_setup);
        netlist.outputs.iter().for_each(|port| self.sample(port.net, 0, [port.net]));
        netlist.registers.iter().for_each(|it| self.sample(it.value, 0, [it.next, it.enable, it.reset]));
        for ram in &netlist.rams {
            let reads = ram.reads.iter().flat_map(|it| it.enable.into_iter().chain([it.address]));
            let writes = ram.writes.iter().flat_map(|it| [it.address, it.enable, it.data]);
            ram.reads
                .first()
                .into_iter()
                .for_each(|it| self.sample(it.data, setup, reads.clone().chain(writes.clone())));
        }
        for it in &netlist.fifos {
            let for_data = if it.depth <= DEEPEST_IN_LUTS { self.delays.lut_ram_setup } else { setup };
            self.sample(it.not_empty, for_data, it.fields.iter().map(|it| it.input));
            self.sample(it.not_empty, setup, [it.push, it.pop]);
        }
    }
}

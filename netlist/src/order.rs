//! An order in which one cycle's values can be computed.

use smallvec::SmallVec;

use crate::{Error, Net, Netlist, Origin, Pipeline, Source, Violation};

/// Something that gets a value in each cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// [`Netlist::origins`] says from what.
    Net(Net),
    /// A step, for the token that is at its `start`.
    Step { pipeline: usize, step: usize },
}

struct Graph<'a> {
    netlist: &'a Netlist,
    origins: Vec<Origin>,
    steady: Vec<Vec<bool>>,
}

impl Graph<'_> {
    /// The step, if what it gives at `time` is computed in that very cycle.
    fn chained(&self, pipeline: usize, step: u32, time: u32) -> Option<Unit> {
        let step = step as usize;
        let it = &self.netlist.pipelines[pipeline].steps[step];
        (it.latency == 0 && (it.start == time || self.steady[pipeline][step]))
            .then_some(Unit::Step { pipeline, step })
    }

    fn needs(&self, unit: Unit) -> SmallVec<[Unit; 3]> {
        let netlist = self.netlist;
        let nets = |nets: &[Net]| nets.iter().map(|&net| Unit::Net(net)).collect();
        match unit {
            Unit::Net(net) => match self.origins[net.index()] {
                Origin::Logic => nets(netlist.nets[net.index()].driver.operands()),
                Origin::Read { ram, port } => {
                    let port = &netlist.rams[ram].reads[port];
                    nets(port.enable.is_none().then_some(port.address).as_slice())
                }
                Origin::Tap { pipeline, tap } => {
                    let (enter, tap) =
                        (netlist.pipelines[pipeline].enter, &netlist.pipelines[pipeline].taps[tap]);
                    let step = tap.step.and_then(|step| self.chained(pipeline, step, tap.time));
                    step.into_iter()
                        .chain((tap.step.is_none() && tap.time == 0).then_some(Unit::Net(enter)))
                        .collect()
                }
                _ => SmallVec::new(),
            },
            Unit::Step { pipeline, step } => {
                let step = &netlist.pipelines[pipeline].steps[step];
                match &step.source {
                    Source::Input(net) | Source::Steady(net) => nets(&[*net]),
                    Source::Op(_, operands) => {
                        operands.iter().filter_map(|&it| self.chained(pipeline, it, step.start)).collect()
                    }
                }
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

impl Netlist {
    /// Every net and step, each after those of the same cycle that it reads, or else a loop.
    ///
    /// Only a tap of the token at time 0 waits for `enter`. A step at time 0, and a tap of it, may
    /// come first: they must be computed whether or not a token turns out to be there.
    pub fn order(&self) -> Result<Vec<Unit>, Error> {
        let steady = self.pipelines.iter().map(Pipeline::steady_steps).collect();
        let graph = Graph { netlist: self, origins: self.origins(), steady };
        let mut units: Vec<_> = (0..self.nets.len() as u32).map(|net| Unit::Net(Net(net))).collect();
        let mut first_steps = Vec::new();
        for (pipeline, it) in self.pipelines.iter().enumerate() {
            first_steps.push(units.len());
            units.extend((0..it.steps.len()).map(|step| Unit::Step { pipeline, step }));
        }
        let index = |unit| match unit {
            Unit::Net(net) => net.index(),
            Unit::Step { pipeline, step } => first_steps[pipeline] + step,
        };

        let mut marks = vec![Mark::New; units.len()];
        let mut order = Vec::with_capacity(units.len());
        let mut stack: Vec<_> = units.into_iter().rev().map(|unit| (unit, Mark::Open)).collect();
        while let Some((unit, mark)) = stack.pop() {
            match (marks[index(unit)], mark) {
                (Mark::Done, _) => continue,
                (Mark::Open, Mark::Open) => return Err(self.loop_through(unit, &stack)),
                (_, Mark::Done) => order.push(unit),
                _ => {
                    stack.push((unit, Mark::Done));
                    stack.extend(graph.needs(unit).into_iter().rev().map(|need| (need, Mark::Open)));
                }
            }
            marks[index(unit)] = mark;
        }
        Ok(order)
    }

    fn loop_through(&self, unit: Unit, stack: &[(Unit, Mark)]) -> Error {
        const SHOWN: usize = 24;
        let describe = |unit| match unit {
            Unit::Net(net) => self.describe(net),
            Unit::Step { pipeline, step } => format!("step {step} of {}", self.pipelines[pipeline].name),
        };
        let open = stack.iter().rev().filter(|(_, mark)| *mark == Mark::Done).map(|&(unit, _)| unit);
        let path = open.take_while(|&it| it != unit).chain([unit]).take(SHOWN);
        let path: Vec<_> = path.map(describe).collect();
        Violation::Loop(path).at(describe(unit))
    }
}

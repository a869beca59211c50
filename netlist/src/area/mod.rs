//! Estimates the resources that a design takes on an UltraScale+ part, without lowering it.
//! The figures are fitted to Yosys's `synth_xilinx`, and `make area` checks them against it.

mod logic;
mod memory;
mod operators;
mod parts;

use std::iter::Sum;
use std::ops::Add;

use self::logic::{Cell, Cells};
use crate::{Driver, Fifo, Net, Netlist, Pipeline, Source};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    /// Six-input LUTs, with those that serve as RAM or as shift registers.
    pub luts: u64,
    pub dsps: u64,
    pub bram36: u64,
    pub uram: u64,
}

impl Area {
    pub fn of_luts(luts: impl Into<u64>) -> Area {
        Area { luts: luts.into(), ..Area::default() }
    }
}

impl Add for Area {
    type Output = Area;

    fn add(self, other: Area) -> Area {
        Area {
            luts: self.luts + other.luts,
            dsps: self.dsps + other.dsps,
            bram36: self.bram36 + other.bram36,
            uram: self.uram + other.uram,
        }
    }
}

impl Sum for Area {
    fn sum<I: Iterator<Item = Area>>(areas: I) -> Area {
        areas.fold(Area::default(), Area::add)
    }
}

impl Netlist {
    /// Of a simplified netlist.
    pub fn area(&self) -> Area {
        self.area_by_kind().into_iter().map(|(_, area)| area).sum()
    }

    /// What [`Netlist::area`] is the sum of, each part with its name.
    pub fn area_by_kind(&self) -> [(&'static str, Area); 5] {
        let nets = self.cells();
        let (mut logic, mut operators, mut delays) = (nets.logic(), nets.operators(), Area::default());
        for pipeline in &self.pipelines {
            let (steps, waiting) = pipeline_cells(pipeline, &nets);
            (logic, operators, delays) =
                (logic + steps.logic(), operators + steps.operators(), delays + waiting);
        }
        let queues = self.fifos.iter().map(|fifo| queue(fifo, &nets)).sum();
        let rams = self.rams.iter().map(|ram| memory::ram(ram, self)).sum();
        [("logic", logic), ("arithmetic", operators), ("delays", delays), ("queues", queues), ("RAMs", rams)]
    }

    fn cells(&self) -> Cells<'_> {
        let mut cells = Cells::default();
        for node in &self.nets {
            let op = if let Driver::Op(op, _) = &node.driver { Some(op) } else { None };
            cells.push(Cell::new(op, node.width, node.driver.operands().iter().map(|net| net.0), 0));
        }
        let mut sampled: Vec<Net> = self.outputs.iter().map(|port| port.net).collect();
        sampled.extend(self.registers.iter().flat_map(|it| [it.next, it.enable, it.reset]));
        for ram in &self.rams {
            sampled.extend(ram.reads.iter().flat_map(|it| it.enable.into_iter().chain([it.address])));
            sampled.extend(ram.writes.iter().flat_map(|it| [it.address, it.enable, it.data]));
        }
        for fifo in &self.fifos {
            sampled.extend(fifo.fields.iter().map(|it| it.input).chain([fifo.push, fifo.pop, fifo.clear]));
        }
        for pipeline in &self.pipelines {
            sampled.extend(pipeline.steps.iter().filter_map(|it| it.source.net()).chain([pipeline.enter]));
        }
        sampled.into_iter().for_each(|net| cells.sample(net.0));
        cells
    }
}

/// Also gives the area of the delays.
fn pipeline_cells<'a>(pipeline: &'a Pipeline, nets: &Cells<'_>) -> (Cells<'a>, Area) {
    let mut cells = Cells::default();
    let mut uses: Vec<_> = pipeline.taps.iter().filter_map(|tap| Some((tap.step?, tap.time))).collect();
    for step in &pipeline.steps {
        let op = if let Source::Op(op, _) = &step.source { Some(op) } else { None };
        let mut cell = Cell::new(op, step.width, step.source.operands().iter().copied(), step.latency);
        cell.varying = step.source.net().map_or(step.width, |net| nets.varying(net.0));
        cells.push(cell);
        uses.extend(step.source.operands().iter().map(|&operand| (operand, step.start)));
    }
    pipeline.taps.iter().filter_map(|tap| tap.step).for_each(|step| cells.sample(step));

    uses.sort_unstable();
    let (steady, mut delays) = (pipeline.steady_steps(), Area::default());
    for uses in uses.chunk_by(|a, b| a.0 == b.0).filter(|uses| !steady[uses[0].0 as usize]) {
        let (step, mut time) = (uses[0].0, pipeline.steps[uses[0].0 as usize].ready());
        if uses[uses.len() - 1].1 > pipeline.steps[step as usize].start {
            cells.sample(step);
        }
        for &(_, next) in uses {
            delays = delays + Area::of_delay(cells.varying(step), next - std::mem::replace(&mut time, next));
        }
    }
    (cells, delays)
}

fn queue(fifo: &Fifo, nets: &Cells<'_>) -> Area {
    Area::of_fifo(fifo.fields.iter().map(|field| nets.varying(field.input.0)).sum(), fifo.depth)
}

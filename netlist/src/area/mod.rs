//! Estimates the resources that a design takes on an UltraScale+ part, without lowering it.
//! The figures are fitted to Yosys's `synth_xilinx`, and `make area` checks them against it.

mod logic;
mod memory;
mod operators;
mod parts;
mod registers;

use std::iter::Sum;
use std::ops::{Add, Mul};

use self::logic::{Cell, Cells};
pub(crate) use self::memory::is_in_luts;
use crate::{Driver, Fifo, Net, Netlist, Pipeline, Source};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    /// Six-input LUTs, with those that serve as RAM or as shift registers.
    pub luts: u64,
    pub flip_flops: u64,
    pub dsps: u64,
    pub bram36: u64,
    pub uram: u64,
}

impl Area {
    pub fn of_luts(luts: impl Into<u64>) -> Area {
        Area { luts: luts.into(), ..Area::default() }
    }

    pub fn of_flip_flops(flip_flops: impl Into<u64>) -> Area {
        Area { flip_flops: flip_flops.into(), ..Area::default() }
    }
}

impl Mul<u32> for Area {
    type Output = Area;

    fn mul(self, count: u32) -> Area {
        let [luts, flip_flops, dsps, bram36, uram] =
            [self.luts, self.flip_flops, self.dsps, self.bram36, self.uram].map(|it| it * u64::from(count));
        Area { luts, flip_flops, dsps, bram36, uram }
    }
}

impl Add for Area {
    type Output = Area;

    fn add(self, other: Area) -> Area {
        Area {
            luts: self.luts + other.luts,
            flip_flops: self.flip_flops + other.flip_flops,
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
        let nets = self.cells();
        let pipelines = self.pipelines.iter().map(|it| of_pipeline(it, &nets));
        let queues = self.fifos.iter().map(|fifo| queue(fifo, &nets));
        let rams = self.rams.iter().map(|ram| memory::ram(ram, self));
        nets.logic()
            + nets.operators()
            + self.area_of_varying_registers(|net| nets.varying(net.0))
            + pipelines.chain(queues).chain(rams).sum()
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

fn of_pipeline(pipeline: &Pipeline, nets: &Cells<'_>) -> Area {
    let mut cells = Cells::default();
    for step in &pipeline.steps {
        let op = if let Source::Op(op, _) = &step.source { Some(op) } else { None };
        let mut cell = Cell::new(op, step.width, step.source.operands().iter().copied(), step.latency);
        cell.varying = step.source.net().map_or(step.width, |net| nets.varying(net.0));
        cells.push(cell);
    }
    pipeline.taps.iter().filter_map(|tap| tap.step).for_each(|step| cells.sample(step));

    let steady = pipeline.steady_steps();
    let waits = pipeline.uses().filter(|it| !steady[it.0 as usize]);
    let mut waits: Vec<_> = waits.map(|(step, time)| (step, pipeline.registers_until(step, time))).collect();
    waits.sort_unstable();
    let mut delays = Area::of_flip_flops(pipeline.length());
    for waits in waits.chunk_by(|a, b| a.0 == b.0) {
        let (step, mut made) = (waits[0].0, 0);
        if waits[waits.len() - 1].1 > 0 {
            cells.sample(step);
        }
        for &(_, count) in waits {
            delays =
                delays + Area::of_delay(cells.varying(step), count - std::mem::replace(&mut made, count));
        }
    }
    cells.logic() + cells.operators() + delays
}

fn queue(fifo: &Fifo, nets: &Cells<'_>) -> Area {
    Area::of_fifo(fifo.fields.iter().map(|field| nets.varying(field.input.0)).sum(), fifo.depth)
}

//! A pipeline as logic between delay registers.
//!
//! A value waits in registers that move on once in each interval, which synthesis makes into a shift register.
//! One that is read has its token's valid bit as an enable instead, and so stays a flip-flop, which is faster.

use rustc_hash::{FxHashMap, FxHashSet};

use super::delay_lines::DelayLines;
use super::{Bodies, check_size};
use crate::{Circuit, Error, Pipeline, Signal, Source, later};

struct Waits<'p, 'c> {
    pipeline: &'p Pipeline,
    /// For each time, whether a token is there.
    present: Vec<Signal<'c>>,
    /// For each cycle of the interval, whether any token is in it.
    phases: FxHashMap<u32, Signal<'c>>,
    /// By step and by the count of its registers.
    read: FxHashSet<(u32, u32)>,
    /// For each step, its result and then each of its registers that is made so far.
    chains: Vec<Vec<Signal<'c>>>,
    lines: DelayLines<'c>,
}

impl<'p, 'c> Waits<'p, 'c> {
    fn new(circuit: &'c Circuit, pipeline: &'p Pipeline) -> Self {
        let mut present = vec![circuit.signal(pipeline.enter)];
        for time in 1..=pipeline.length() {
            let token = present[time as usize - 1].delayed(circuit.signal(pipeline.clear));
            present.push(token.named(&format!("{}_valid{time}", pipeline.name)));
        }
        let read = pipeline.uses().map(|(step, time)| (step, pipeline.registers_until(step, time))).collect();
        let (phases, chains, lines) = Default::default();
        Waits { pipeline, present, phases, read, chains, lines }
    }

    fn phase(&mut self, time: u32) -> Signal<'c> {
        let (interval, circuit) = (self.pipeline.interval, self.present[0].circuit);
        *self.phases.entry(time % interval).or_insert_with_key(|&first| {
            let tokens = self.present[first as usize..].iter().step_by(interval as usize).copied();
            if interval == 1 {
                circuit.bit(true)
            } else {
                circuit.any(tokens).named(&format!("phase{first}"))
            }
        })
    }

    /// The step's result, for the token at `time`.
    fn result(&mut self, step: u32, time: u32) -> Signal<'c> {
        let (wanted, ready) =
            (self.pipeline.registers_until(step, time), self.pipeline.steps[step as usize].ready());
        for count in self.chains[step as usize].len() as u32..=wanted {
            let time = ready + (count - 1) * self.pipeline.interval;
            let enable = if self.read.contains(&(step, count)) {
                self.present[time as usize]
            } else {
                self.phase(time)
            };
            let chain = &mut self.chains[step as usize];
            chain.push(self.lines.held(chain[count as usize - 1], enable));
        }
        self.chains[step as usize][wanted as usize]
    }
}

/// The pipeline is simplified, and so has a tap.
pub(super) fn lower(circuit: &Circuit, pipeline: &Pipeline, bodies: &mut Bodies) -> Result<(), Error> {
    let owner = circuit.netlist().owner(pipeline.taps[0].net);
    let _inside = circuit.enter(owner);
    let mut waits = Waits::new(circuit, pipeline);
    for ((index, step), steady) in (0..).zip(&pipeline.steps).zip(pipeline.steady_steps()) {
        let operands: Vec<_> =
            step.source.operands().iter().map(|&it| waits.result(it, step.start)).collect();
        let slowed = |signal| later(signal, step.latency);
        let result = match &step.source {
            Source::Input(net) | Source::Steady(net) => slowed(circuit.signal(*net)),
            Source::Op(op, _) if op.has_body() => bodies.place(op, step.width, step.latency, &operands)?,
            Source::Op(op, _) => slowed(circuit.op(op.clone(), step.width, &operands)),
        };
        if steady {
            waits.lines.mark_steady(result);
        }
        pipeline.names.get(&index).inspect(|name| _ = result.named(name));
        waits.chains.push(vec![result]);
        check_size(circuit.netlist().nets.len())?;
    }
    for tap in &pipeline.taps {
        circuit.signal(tap.net).drive(match tap.step {
            Some(step) => waits.result(step, tap.time),
            None => waits.present[tap.time as usize],
        });
        check_size(circuit.netlist().nets.len())?;
    }
    Ok(())
}

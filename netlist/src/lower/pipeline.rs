//! A pipeline as logic between delay registers.

use super::delays::Delays;
use super::{Bodies, check_size};
use crate::{Circuit, Error, Pipeline, Signal, Source, later};

/// The pipeline is simplified, and so has a tap.
pub(super) fn lower(circuit: &Circuit, pipeline: &Pipeline, bodies: &mut Bodies) -> Result<(), Error> {
    let owner = circuit.netlist().owner(pipeline.taps[0].net);
    let _inside = circuit.enter(owner);
    let mut delays = Delays::default();
    let mut results: Vec<Signal<'_>> = Vec::with_capacity(pipeline.steps.len());
    let waited = |step: u32, time: u32| time - pipeline.steps[step as usize].ready();
    for (step, steady) in pipeline.steps.iter().zip(pipeline.steady_steps()) {
        let late = |&operand: &u32| delays.by(results[operand as usize], waited(operand, step.start));
        let operands: Vec<_> = step.source.operands().iter().map(late).collect();
        let slowed = |signal| later(signal, step.latency);
        let result = match &step.source {
            Source::Input(net) | Source::Steady(net) => slowed(circuit.signal(*net)),
            Source::Op(op, _) if op.has_body() => bodies.place(op, step.width, step.latency, &operands)?,
            Source::Op(op, _) => slowed(circuit.op(op.clone(), step.width, &operands)),
        };
        if steady {
            delays.mark_steady(result);
        }
        pipeline.names.get(&(results.len() as u32)).inspect(|name| _ = result.named(name));
        results.push(result);
        check_size(circuit.netlist().nets.len())?;
    }

    let mut present = vec![circuit.signal(pipeline.enter)];
    for time in 1..=pipeline.length() {
        let token = present[time as usize - 1].delayed(circuit.signal(pipeline.clear));
        present.push(token.named(&format!("{}_valid{time}", pipeline.name)));
    }
    for tap in &pipeline.taps {
        circuit.signal(tap.net).drive(match tap.step {
            Some(step) => delays.by(results[step as usize], waited(step, tap.time)),
            None => present[tap.time as usize],
        });
        check_size(circuit.netlist().nets.len())?;
    }
    Ok(())
}

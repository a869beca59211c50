//! Cuts combinational logic into stages of about equal delay.

use smallvec::SmallVec;

use crate::lower::delay_lines::DelayLines;
use crate::timing::Arrival;
use crate::{Circuit, Delays, Driver, Net, Netlist, Op, Signal};

/// One cut serves every family of parts, so that a netlist alone says what its Verilog is.
const DELAYS: Delays = Delays::ULTRASCALE;
/// Synthesis makes a shift register of this many registers in a row, and that is slow to read.
const LONG_WAIT: u32 = 3;

/// The earliest stage of each net, if no stage may take longer than `period`. Inputs come through a multiplexer.
fn schedule(logic: &Netlist, period: u32) -> Vec<u32> {
    let mut times: Vec<(u32, Arrival)> = Vec::with_capacity(logic.nets.len());
    for node in &logic.nets {
        let Driver::Op(op, operands) = &node.driver else {
            times.push((0, DELAYS.tree(4).into()));
            continue;
        };
        let shapes: SmallVec<[_; 3]> =
            operands.iter().map(|&it| (logic.width(it), logic.constant(it).is_some())).collect();
        let end_in = |stage: u32| {
            let arrival = |net: &Net| match times[net.index()] {
                (own, time) if own == stage => time,
                (own, _) if stage - own >= LONG_WAIT => DELAYS.shift_register.into(),
                _ => 0.into(),
            };
            DELAYS.after(op, node.width, &shapes, &operands.iter().map(arrival).collect::<SmallVec<[_; 3]>>())
        };
        let stage = operands.iter().map(|net| times[net.index()].0).max().unwrap_or(0);
        let (now, later) = (end_in(stage), end_in(stage + 1));
        let is_wiring = DELAYS.of_logic(op, node.width, &shapes) == 0;
        let fits = now.time <= period || is_wiring || now.time <= later.time + DELAYS.tree(4);
        let (stage, end) = if fits { (stage, now) } else { (stage + 1, later) };
        // A product goes straight into the DSP's own register.
        times.push((
            stage,
            if matches!(op, Op::Mul { .. }) { (end.time.max(period) + DELAYS.level).into() } else { end },
        ));
    }
    times.into_iter().map(|(stage, _)| stage).collect()
}

/// `logic` is simplified and has no state. Each of the `latency` stages ends in registers.
/// If it `holds_inputs`, the first stage is empty.
pub(super) fn cut(logic: &Netlist, latency: u32, holds_inputs: bool) -> Netlist {
    let empty = u32::from(holds_inputs);
    let (mut too_short, mut enough) = (0, DELAYS.multiplier * logic.nets.len() as u32);
    while too_short + DELAYS.gate / 8 < enough {
        let period = too_short.midpoint(enough);
        let fits = schedule(logic, period).iter().all(|&stage| stage + empty < latency);
        *(if fits { &mut enough } else { &mut too_short }) = period;
    }
    let last = latency.saturating_sub(1);
    let stages: Vec<u32> = schedule(logic, enough).into_iter().map(|stage| last.min(stage + empty)).collect();

    let circuit = Circuit::default();
    let mut lines = DelayLines::default();
    let always = circuit.bit(true);
    let mut delayed = |signal, cycles: u32| (0..cycles).fold(signal, |signal, _| lines.held(signal, always));
    let mut signals: Vec<Signal<'_>> = Vec::with_capacity(logic.nets.len());
    let mut inputs = logic.inputs.iter();
    for (node, stage) in logic.nets.iter().zip(&stages) {
        signals.push(match &node.driver {
            Driver::Op(op, operands) => {
                let late = operands.iter().map(|it| delayed(signals[it.index()], stage - stages[it.index()]));
                circuit.op(op.clone(), node.width, &late.collect::<Vec<_>>())
            }
            _ => {
                let port = inputs.next().expect("only inputs come from outside");
                delayed(circuit.input(&port.name, node.width), empty)
            }
        });
    }
    logic.names.iter().for_each(|it| _ = signals[it.net.index()].named(&it.name));
    for port in &logic.outputs {
        circuit.output(&port.name, delayed(signals[port.net.index()], latency - stages[port.net.index()]));
    }
    circuit.finish(&logic.name)
}

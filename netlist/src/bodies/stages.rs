//! Cuts combinational logic into stages of about equal delay.

use crate::lower::delays::Delays;
use crate::{Circuit, Driver, Netlist, Node, Op, Signal};

/// Roughly in tenths of a nanosecond, with routing.
fn delay(logic: &Netlist, node: &Node) -> u32 {
    let Driver::Op(op, operands) = &node.driver else { return 0 };
    let width = |index: usize| logic.width(operands[index]);
    match op {
        Op::And | Op::Or | Op::Xor => 1,
        Op::Mux => 2,
        Op::Eq => 2 + width(0).ilog2(),
        Op::Add | Op::Sub | Op::Ult | Op::Slt => 5 + width(0) / 8,
        Op::Shl | Op::LShr | Op::AShr => 2 * width(1),
        Op::Mul { .. } => 28,
        _ => 0,
    }
}

/// The earliest stage of each net, if no stage may take longer than `period`.
fn schedule(logic: &Netlist, period: u32) -> Vec<u32> {
    let mut arrivals: Vec<(u32, u32)> = Vec::with_capacity(logic.nets.len());
    for node in &logic.nets {
        let latest = node.driver.operands().iter().map(|net| arrivals[net.index()]).max();
        let ((stage, time), own) = (latest.unwrap_or_default(), delay(logic, node).min(period));
        arrivals.push(if time + own > period { (stage + 1, own) } else { (stage, time + own) });
    }
    arrivals.into_iter().map(|(stage, _)| stage).collect()
}

/// `logic` is simplified and has no state. Each of the `latency` stages ends in registers.
pub(super) fn cut(logic: &Netlist, latency: u32) -> Netlist {
    let (mut too_short, mut enough) = (0, logic.nets.iter().map(|node| delay(logic, node)).sum::<u32>() + 1);
    while too_short + 1 < enough {
        let period = too_short.midpoint(enough);
        let fits = schedule(logic, period).iter().all(|&stage| stage < latency);
        *(if fits { &mut enough } else { &mut too_short }) = period;
    }
    let stages = schedule(logic, enough);

    let circuit = Circuit::default();
    let mut delays = Delays::default();
    let mut signals: Vec<Signal<'_>> = Vec::with_capacity(logic.nets.len());
    let mut inputs = logic.inputs.iter();
    for (node, stage) in logic.nets.iter().zip(&stages) {
        signals.push(match &node.driver {
            Driver::Op(op, operands) => {
                let late =
                    operands.iter().map(|it| delays.by(signals[it.index()], stage - stages[it.index()]));
                circuit.op(op.clone(), node.width, &late.collect::<Vec<_>>())
            }
            _ => circuit.input(&inputs.next().expect("only inputs come from outside").name, node.width),
        });
    }
    logic.names.iter().for_each(|it| _ = signals[it.net.index()].named(&it.name));
    for port in &logic.outputs {
        circuit.output(&port.name, delays.by(signals[port.net.index()], latency - stages[port.net.index()]));
    }
    circuit.finish(&logic.name)
}

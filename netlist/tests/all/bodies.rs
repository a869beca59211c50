//! Each operator's gate-level body, clocked, against the host's instruction.

use std::collections::VecDeque;

use fastrand::Rng;
use gatecl_netlist::*;

use crate::gates::{COPIES, Gates};

const MILLION: usize = 1_000_000;
const FEW: usize = 4096;

/// A width, and the value of a constant operand.
type Operand = (u32, Option<u64>);

fn fraction_bits(width: u32) -> u32 {
    if width == 32 { 23 } else { 52 }
}

fn float_edges(width: u32) -> Vec<u64> {
    let fraction = fraction_bits(width);
    let (bias, half) = (mask(width - fraction - 2), 1 << (fraction - 1));
    let exponents = [0, 1, bias - 1, bias, bias + u64::from(fraction), bias + 31, 2 * bias, 2 * bias + 1];
    let magnitudes =
        exponents.map(|exponent| [0, 1, half, mask(fraction)].map(|it| exponent << fraction | it));
    magnitudes.as_flattened().iter().flat_map(|&it| [it, it | 1 << (width - 1)]).collect()
}

fn integer_edges(width: u32) -> Vec<u64> {
    let most = mask(width) >> 1;
    [0, 1, 2, 3, 7, 10, most, most + 1, most + 2, !0, !1, !6].map(|it| it & mask(width)).into()
}

/// Plain random bits almost never tie, carry far or cancel, so most words have long runs.
fn runs(rng: &mut Rng, width: u32) -> u64 {
    let (bits, dice) = (rng.u64(..), rng.u64(..));
    let shift = |from: u32| ((dice >> from & 0xff) as u32 * width) >> 8;
    let word = [bits, bits << shift(8), (bits & mask(width)) >> shift(8), mask(1 + shift(8)) << shift(16)];
    let word = word[dice as usize & 3];
    (if dice & 12 == 0 { !word } else { word }) & mask(width)
}

/// Often close to `other` in value or in exponent, or near the ends of the range.
fn random_float(rng: &mut Rng, width: u32, other: u64) -> u64 {
    let (fraction, dice) = (fraction_bits(width), rng.u64(..));
    let (bias, near) = (mask(width - fraction - 2), (dice >> 8 & 127).wrapping_sub(64));
    let exponent = match dice & 7 {
        0 => return rng.u64(..) & mask(width),
        1 => {
            return (other.wrapping_add((dice >> 8 & 3).wrapping_sub(1)) ^ dice >> 63 << (width - 1))
                & mask(width);
        }
        2 => 0,
        3 => near,
        4 => bias.wrapping_add(near),
        5 => (other >> fraction).wrapping_add(near),
        6 => (other >> fraction).wrapping_add((dice >> 8 & 3).wrapping_sub(1)),
        _ => bias.wrapping_sub(120 + (dice >> 8 & 31)),
    };
    (exponent << fraction | runs(rng, fraction)) & mask(width - 1) | dice >> 63 << (width - 1)
}

fn lowered_step(op: &Op, width: u32, operands: &[Operand], latency: u32) -> Netlist {
    let circuit = Circuit::default();
    let feed = |(index, &(width, constant)): (usize, &Operand)| {
        let input = circuit.input(&format!("in{index}"), width);
        let net = constant.map_or(input, |value| circuit.constant(width, value.into())).net;
        Step { source: Source::Input(net), width, start: 0, latency: 0 }
    };
    let mut steps: Vec<_> = operands.iter().enumerate().map(feed).collect();
    let (count, result) = (steps.len() as u32, circuit.wire(width));
    steps.push(Step { source: Source::Op(op.clone(), (0..count).collect()), width, start: 0, latency });
    let taps = vec![Tap { net: result.net, time: latency, step: Some(count) }];
    let (enter, clear) = (circuit.bit(true).net, circuit.bit(false).net);
    circuit.netlist().pipelines.push(Pipeline { steps, taps, ..Pipeline::new("step", enter, clear) });
    circuit.output("result", result);
    circuit.finish("step").lowered().unwrap()
}

/// Every combination of edge cases, and then `count` random inputs, with a new one in each cycle.
fn check(op: Op, width: u32, operands: &[Operand], latency: u32, count: usize) {
    let floats = matches!(op, Op::Float(op, _) if !matches!(op, FloatOp::FromInt { .. }));
    let edges = |&(width, constant): &Operand| match constant {
        Some(value) => vec![value],
        None if floats => float_edges(width),
        None => integer_edges(width),
    };
    let edges: Vec<_> = operands.iter().map(edges).collect();
    let edge_count =
        if count < MILLION && edges.len() == 3 { 0 } else { edges.iter().map(Vec::len).product() };
    let mut rng = Rng::with_seed(u64::from(width + latency));
    let mut case = |mut index: usize| {
        let (mut values, is_edge) = ([(0, 1); 3], index < edge_count);
        for (at, &(width, constant)) in operands.iter().enumerate() {
            values[at].1 = width;
            values[at].0 = match (constant, &op) {
                (Some(value), _) => value,
                _ if is_edge => {
                    let value = edges[at][index % edges[at].len()];
                    index /= edges[at].len();
                    value
                }
                (_, &Op::Float(_, format)) if at == 2 => {
                    let product = Op::Float(FloatOp::Mul, format).evaluate_narrow(width, &values[..2]);
                    random_float(&mut rng, width, product)
                }
                _ if floats => random_float(&mut rng, width, values[0].0),
                _ => runs(&mut rng, width),
            };
        }
        values
    };

    let netlist = lowered_step(&op, width, operands, latency);
    let (mut gates, mut in_flight) = (Gates::new(&netlist), VecDeque::new());
    for cycle in 0..(edge_count + count).div_ceil(COPIES) + latency as usize {
        let cases: Vec<_> = (0..COPIES).map(|copy| case(cycle * COPIES + copy)).collect();
        netlist
            .inputs
            .iter()
            .enumerate()
            .for_each(|(at, port)| gates.set(port.net, |copy| cases[copy][at].0));
        in_flight.push_back(cases);
        gates.settle();
        if cycle >= latency as usize {
            for (case, got) in in_flight.pop_front().unwrap().iter().zip(gates.get(netlist.outputs[0].net)) {
                let case = &case[..operands.len()];
                let wanted = op.evaluate_narrow(width, case);
                assert!(got == wanted, "{op} of {case:x?} in {latency} cycles gives {got:x}, not {wanted:x}");
            }
        }
        gates.clock();
    }
}

fn shape(op: FloatOp, format: Format, integer: u32) -> (u32, Vec<Operand>) {
    let float = format.width();
    let (width, operands) = match op {
        FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div => (float, vec![float; 2]),
        FloatOp::Sqrt | FloatOp::Round(_) => (float, vec![float]),
        FloatOp::Fma => (float, vec![float; 3]),
        FloatOp::Compare { .. } => (1, vec![float; 2]),
        FloatOp::FromInt { .. } => (float, vec![integer]),
        FloatOp::ToInt { .. } => (integer, vec![float]),
        FloatOp::Convert => (float, vec![96 - float]),
    };
    (width, operands.into_iter().map(|width| (width, None)).collect())
}

fn float_operators() -> impl Iterator<Item = (FloatOp, Format)> {
    FloatOp::all().flat_map(|op| [(op, Format::Single), (op, Format::Double)])
}

#[test]
fn float_bodies_agree_with_the_host_on_edge_cases_and_a_million_inputs() {
    for (op, format) in float_operators() {
        // One body picks among four relations, so each relation alone gets the long run.
        let (latency, count) = match op {
            FloatOp::Compare { less, equal, greater, unordered } => {
                let alone = [less, equal, greater, unordered].iter().filter(|&&it| it).count() == 1;
                (1, if alone { MILLION } else { FEW })
            }
            FloatOp::Div | FloatOp::Sqrt => (12, MILLION),
            FloatOp::Mul => (3, MILLION),
            _ => (4, MILLION),
        };
        let (width, operands) = shape(op, format, format.width());
        check(Op::Float(op, format), width, &operands, latency, count);
    }
}

#[test]
fn float_bodies_take_any_latency_integer_width_and_constant() {
    let mut rng = Rng::with_seed(1);
    for (op, format) in float_operators() {
        let converts = matches!(op, FloatOp::FromInt { .. } | FloatOp::ToInt { .. });
        let widths: &[u32] = if converts { &[1, 2, 8, 16, 24, 25, 32, 33, 53, 64] } else { &[32] };
        for &integer in widths {
            let (width, operands) = shape(op, format, integer);
            check(Op::Float(op, format), width, &operands, rng.choice([0, 1, 2, 7, 40]).unwrap(), FEW);
        }
        for round in 0..if matches!(op, FloatOp::Compare { .. }) { 1 } else { 12 } {
            let (width, mut operands) = shape(op, format, 32);
            let (edge, random) =
                (rng.choice(float_edges(format.width())), random_float(&mut rng, format.width(), 0));
            if operands.len() > 1 {
                rng.choice(&mut operands).unwrap().1 = if round % 2 == 0 { edge } else { Some(random) };
                check(Op::Float(op, format), width, &operands, round % 5, FEW);
            }
        }
    }
}

#[test]
fn dividers_agree_with_the_host_on_a_million_inputs() {
    for (signed, width) in [(false, 32), (true, 32), (false, 64), (true, 64)] {
        for op in [Op::Div { signed }, Op::Rem { signed }] {
            check(op, width, &[(width, None); 2], 12, MILLION);
        }
    }
}

#[test]
fn integer_bodies_take_any_width_latency_and_constant() {
    let mut rng = Rng::with_seed(2);
    for round in 0..600 {
        let [a, b, width] = [(); 3].map(|()| if rng.bool() { rng.u32(1..=64) } else { 1 << rng.u32(..7) });
        let (signed, latency) = (rng.bool(), rng.u32(..5));
        let mut operands = |widths: [u32; 2]| {
            let (mut operands, at) = (widths.map(|width| (width, None)), rng.usize(..2));
            let constant = [rng.choice(integer_edges(widths[at])), Some(runs(&mut rng, widths[at])), None];
            operands[at].1 = constant[rng.usize(..3)];
            operands
        };
        match round % 6 {
            0 => check(Op::Div { signed }, a, &operands([a, a]), latency, COPIES),
            1 => check(Op::Rem { signed }, a, &operands([a, a]), latency, COPIES),
            2 => check(
                [Op::LeadingZeros, Op::CountOnes][usize::from(signed)].clone(),
                7,
                &[(a, None)],
                latency,
                COPIES,
            ),
            _ => check(Op::Mul { signed }, width, &operands([a, b]), latency, COPIES),
        }
    }
}

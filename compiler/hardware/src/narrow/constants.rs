//! Multiplying and dividing, without a multiplier or a divider where a constant allows.

use gatecl_ir::{Remark, mask};
use gatecl_netlist::Op;

use crate::graph::{Graph, Id};

/// A product with more terms than this is cheaper in a DSP.
const MOST_TERMS: usize = 3;

fn signed_value(graph: &Graph, id: Id, signed: bool) -> Option<i128> {
    let spare = 128 - Some(graph.width(id)).filter(|&width| width <= 96)?;
    let value = graph.value(id)? as i128;
    Some(if signed { value << spare >> spare } else { value })
}

/// The number as the fewest powers of two, each added or (if `true`) taken away.
fn terms(mut number: i128) -> Vec<(bool, u32)> {
    let mut terms = Vec::new();
    while number != 0 {
        let power = number.trailing_zeros();
        let negative = number >> power & 3 == 3;
        number += if negative { 1 << power } else { -(1 << power) };
        terms.push((negative, power));
    }
    terms.sort();
    terms
}

pub fn multiply(graph: &mut Graph, a: Id, b: Id, width: u32, signed: bool) -> Id {
    let (a, b) = if graph.value(a).is_some() { (b, a) } else { (a, b) };
    let Some(terms) = signed_value(graph, b, signed).map(terms).filter(|it| it.len() <= MOST_TERMS) else {
        return graph.op(Op::Mul { signed }, width, &[a, b]);
    };
    let (a, zero) = (graph.extend(a, width, signed), graph.constant(width, 0));
    terms.into_iter().fold(zero, |sum, (negative, power)| {
        let term = graph.shifted_left(a, power, width);
        graph.binary(if negative { Op::Sub } else { Op::Add }, sum, term)
    })
}

/// The quotient or the remainder, as wide as the operands.
pub fn divide(graph: &mut Graph, a: Id, b: Id, signed: bool, remainder: bool) -> Id {
    let width = graph.width(a);
    let Some(divisor) =
        signed_value(graph, b, signed).filter(|&it| it != 0 && width <= 64 && it.abs() < 1 << 62)
    else {
        return graph.binary(if remainder { Op::Rem { signed } } else { Op::Div { signed } }, a, b);
    };
    graph.remarks.insert(Remark::ConstantDivision);
    let negative = if signed { graph.sign(a) } else { graph.constant(1, 0) };
    let (magnitude, by) = (graph.negate_if(negative, a), divisor.unsigned_abs());
    if remainder && by.is_power_of_two() {
        let rest = graph.with_constant(Op::And, magnitude, by - 1);
        return graph.negate_if(negative, rest);
    }
    let quotient = divide_magnitude(graph, magnitude, by);
    if remainder {
        let by = graph.constant(width, by);
        let taken = multiply(graph, quotient, by, width, false);
        let rest = graph.binary(Op::Sub, magnitude, taken);
        return graph.negate_if(negative, rest);
    }
    let flipped = if divisor < 0 { graph.not(negative) } else { negative };
    let quotient = graph.resize(quotient, width);
    graph.negate_if(flipped, quotient)
}

/// By a reciprocal that is rounded up, and exact for every dividend of this width.
fn divide_magnitude(graph: &mut Graph, a: Id, by: u128) -> Id {
    let width = graph.width(a);
    let shift = by.next_power_of_two().ilog2();
    if by.is_power_of_two() {
        return graph.slice(a, shift, width - shift);
    }
    let reciprocal = graph.constant(width + 1, mask(width + shift) / by + 1);
    let product = graph.op(Op::Mul { signed: false }, 2 * width + 1, &[a, reciprocal]);
    graph.slice(product, width + shift, width + 1 - shift)
}

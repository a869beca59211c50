//! The resources of the operators that have bodies.

use super::Area;
use crate::bodies::DSP_PORTS;
use crate::{Bits, Delays, FloatOp, Format, Op, Operator};

/// An operand's width, and its value if that is constant.
pub(super) type Operand<'a> = (u32, Option<&'a Bits>);

fn multiplier(operands: [Operand<'_>; 2], width: u32, signed: bool) -> Area {
    let size =
        |(own, value): Operand<'_>| value.map_or(own - u32::from(signed), Bits::length).clamp(1, width);
    let [a, b] = operands.map(size);
    let (long, short) = (a.max(b), a.min(b));
    if let Some(value) = operands.iter().find_map(|it| it.1.filter(|value| value.count_ones() <= 2)) {
        return Area::of_luts(value.count_ones().saturating_sub(1) * long);
    }
    let mut area = Area::default();
    for y in (0..short).step_by(DSP_PORTS[1] as usize) {
        for x in (0..long.min(width - y)).step_by(DSP_PORTS[0] as usize) {
            let (across, down) = (DSP_PORTS[0].min(long - x), DSP_PORTS[1].min(short - y));
            let product = (across + down).min(width - x - y);
            // Synthesis leaves small products in LUTs.
            if product < 9 || across.min(down) < 2 {
                area.luts += u64::from(across.min(product) * down.min(product));
            } else {
                area.dsps += 1;
            }
            area.luts += u64::from(if x + y == 0 { 0 } else { product });
        }
    }
    area
}

/// LUTs and DSPs, for floats and for doubles.
fn float(op: FloatOp) -> [(u64, u64); 2] {
    match op {
        FloatOp::Add | FloatOp::Sub => [(480, 0), (1100, 0)],
        FloatOp::Mul => [(400, 2), (1150, 11)],
        FloatOp::Fma => [(1040, 2), (2600, 11)],
        FloatOp::Div => [(1400, 0), (4700, 0)],
        FloatOp::Sqrt => [(700, 0), (2400, 0)],
        FloatOp::Compare { .. } => [(55, 0), (110, 0)],
        FloatOp::Round(_) => [(120, 0), (250, 0)],
        FloatOp::FromInt { .. } => [(200, 0), (350, 0)],
        FloatOp::ToInt { .. } => [(150, 0), (300, 0)],
        FloatOp::Convert => [(220, 0), (150, 0)],
    }
}

pub(super) fn area(op: &Op, width: u32, operands: &[Operand<'_>], latency: u32) -> Area {
    let mut area = logic(op, width, operands);
    if latency > 0 {
        let operator = Operator::new(op, width, operands.iter().map(|it| it.0), latency);
        let whole = operator.figures(&Delays::ULTRASCALE).flip_flops;
        area.flip_flops = whole - whole * operands.iter().filter(|it| it.1.is_some()).count() as u64 / 5;
    }
    area
}

fn logic(op: &Op, width: u32, operands: &[Operand<'_>]) -> Area {
    match (op, operands) {
        (&Op::Mul { signed }, &[a, b]) => multiplier([a, b], width, signed),
        (&(Op::Div { signed } | Op::Rem { signed }), &[_, (_, by)]) => {
            let divider = match by {
                Some(by) if by.count_ones() == 1 => Area::default(),
                Some(_) => multiplier([(width, None), (width + 1, None)], 2 * width, false),
                None => Area::of_luts(width * (2 * width + 4)),
            };
            divider + Area::of_luts(u32::from(signed) * 3 * width)
        }
        (&Op::Float(op, format), _) => {
            let (luts, dsps) = float(op)[usize::from(format == Format::Double)];
            let constants = operands.iter().filter(|it| it.1.is_some()).count() as u64;
            let scales =
                op == FloatOp::Mul && operands.iter().any(|it| it.1.is_some_and(is_power_of_two(format)));
            Area { luts: luts - luts * constants / 5, dsps: if scales { 0 } else { dsps }, ..Area::default() }
        }
        _ => Area::of_luts(operands[0].0 * 3 / 2),
    }
}

fn is_power_of_two(format: Format) -> impl Fn(&Bits) -> bool {
    move |bits| bits.word(0).trailing_zeros() >= if format == Format::Single { 23 } else { 52 }
}

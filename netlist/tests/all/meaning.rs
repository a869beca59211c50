//! What operators mean.

use fastrand::Rng;
use gatecl_netlist::*;

use crate::clocked::random_bits;
use crate::designs::random_op;

/// By Rust's own arithmetic, for up to 127 bits.
fn expected(op: &Op, width: u32, operands: &[(u128, u32)]) -> Option<u128> {
    let signed = |(value, width): (u128, u32)| (value << (128 - width)) as i128 >> (128 - width);
    let (a, b) = (*operands.first()?, *operands.last()?);
    let (x, y, amount) = (a.0, b.0, b.0.min(127));
    let value = match *op {
        Op::Add => x + y,
        Op::Sub => x.wrapping_sub(y),
        Op::Mul { signed: false } => x.wrapping_mul(y),
        Op::Mul { signed: true } => signed(a).wrapping_mul(signed(b)) as u128,
        Op::Div { signed: false } => x.checked_div(y).unwrap_or(!0),
        Op::Div { signed: true } => {
            signed(a).checked_div(signed(b)).unwrap_or(-(signed(a).signum() | 1)) as u128
        }
        Op::Rem { signed: false } => x.checked_rem(y).unwrap_or(x),
        Op::Rem { signed: true } => signed(a).checked_rem(signed(b)).unwrap_or(signed(a)) as u128,
        Op::Shl => x << amount,
        Op::LShr => x >> amount,
        Op::AShr => (signed(a) >> amount) as u128,
        Op::Eq => (x == y).into(),
        Op::Ult => (x < y).into(),
        Op::Slt => (signed(a) < signed(b)).into(),
        Op::Slice { low } => x >> low,
        Op::Extract { stride } => x >> (amount * u128::from(stride)).min(127),
        Op::Concat => operands.iter().rev().fold(0, |high, &(low, width)| high << width | low),
        Op::Replicate => (0..width / a.1).fold(0, |high, _| high << a.1 | x),
        Op::SExt => signed(a) as u128,
        Op::LeadingZeros => (x.leading_zeros() + a.1 - 128).into(),
        Op::CountOnes => x.count_ones().into(),
        _ => return None,
    };
    Some(value & ((1 << width) - 1))
}

#[test]
fn integer_operators_agree_with_the_host() {
    let mut rng = Rng::with_seed(0);
    for _ in 0..100_000 {
        let (op, width, widths) = random_op(&mut rng);
        let bits: Vec<_> = widths.iter().map(|&width| (random_bits(&mut rng, width), width)).collect();
        let values: Vec<_> =
            bits.iter().map(|(bits, width)| Value { words: bits.words(), width: *width }).collect();
        let numbers: Vec<_> = bits
            .iter()
            .map(|(it, width)| (u128::from(it.word(1)) << 64 | u128::from(it.word(0)), *width))
            .collect();
        if widths.iter().chain([&width]).all(|&width| width < 128)
            && let Some(wanted) = expected(&op, width, &numbers)
        {
            assert_eq!(op.fold(width, &values), wanted.into(), "{op} of {numbers:x?}");
        }
    }
}

#[test]
fn nans_and_saturation_are_the_same_on_every_host() {
    let single = |op, width, operands: &[u64]| {
        let operands: Vec<_> = operands.iter().map(|&it| (it, 32)).collect();
        Op::Float(op, Format::Single).evaluate_narrow(width, &operands)
    };
    assert_eq!(single(FloatOp::Div, 32, &[0, 0]), 0xffc0_0000);
    assert_eq!(single(FloatOp::Sub, 32, &[0, 0x7f80_0001]), 0x7fc0_0001);
    assert_eq!(single(FloatOp::Add, 32, &[0xffc0_0002, 0x7f80_0001]), 0xffc0_0002);
    assert_eq!(single(FloatOp::ToInt { signed: true }, 8, &[(-1e3f32).to_bits().into()]), 0x80);
    assert_eq!(single(FloatOp::ToInt { signed: false }, 8, &[0x7fc0_0000]), 0);
}

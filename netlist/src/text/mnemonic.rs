//! What operators are called.

use crate::{FloatOp, Format, Op, Rounding};

fn signedness(name: &str, signed: bool) -> String {
    format!("{name}.{}", if signed { 's' } else { 'u' })
}

impl FloatOp {
    fn mnemonic(self) -> String {
        match self {
            FloatOp::Compare { less, equal, greater, unordered } => {
                let relations = [(less, ".lt"), (equal, ".eq"), (greater, ".gt"), (unordered, ".nan")];
                relations.iter().filter(|it| it.0).fold("compare".into(), |name, it| name + it.1)
            }
            FloatOp::Round(rounding) => format!("round.{rounding:?}"),
            FloatOp::FromInt { signed } => signedness("fromint", signed),
            FloatOp::ToInt { signed } => signedness("toint", signed),
            _ => format!("{self:?}"),
        }
    }

    /// Every one of them.
    pub fn all() -> impl Iterator<Item = FloatOp> {
        use FloatOp::*;
        let compare =
            |it: u8| Compare { less: it & 1 > 0, equal: it & 2 > 0, greater: it & 4 > 0, unordered: it > 7 };
        [Add, Sub, Mul, Div, Sqrt, Fma, Convert]
            .into_iter()
            .chain([Rounding::Down, Rounding::Up, Rounding::TowardsZero, Rounding::NearestEven].map(Round))
            .chain([false, true].into_iter().flat_map(|signed| [FromInt { signed }, ToInt { signed }]))
            .chain((0..16).map(compare))
    }
}

impl Op {
    /// Such as `add`, `div.s` or `f32.sqrt`. It leaves out a constant's value, `low` and `stride`.
    pub fn mnemonic(&self) -> String {
        let name = match *self {
            Op::Const(_) => "const".into(),
            Op::Slice { .. } => "slice".into(),
            Op::Extract { .. } => "extract".into(),
            Op::Mul { signed } => signedness("mul", signed),
            Op::Div { signed } => signedness("div", signed),
            Op::Rem { signed } => signedness("rem", signed),
            Op::Float(op, format) => format!("f{}.{}", format.width(), op.mnemonic()),
            _ => format!("{self:?}"),
        };
        name.to_lowercase()
    }

    /// Those that a mnemonic alone describes.
    pub fn without_numbers() -> impl Iterator<Item = Op> {
        use Op::*;
        [Not, And, Or, Xor, Add, Sub, Shl, LShr, AShr, Eq, Ult, Slt, Mux]
            .into_iter()
            .chain([Concat, Replicate, ZExt, SExt, LeadingZeros, CountOnes])
            .chain(
                [false, true].into_iter().flat_map(|signed| [Mul { signed }, Div { signed }, Rem { signed }]),
            )
            .chain(FloatOp::all().flat_map(|op| [Float(op, Format::Single), Float(op, Format::Double)]))
    }
}

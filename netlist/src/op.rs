//! Pure operators, for nets and for the steps of pipelines.

use serde::{Deserialize, Serialize};

use crate::Bits;

/// Operands have the width of the result unless the operator says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Const(Bits),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    /// The product of two operands of any widths, each extended to the result's width.
    Mul {
        signed: bool,
    },
    /// Towards zero. Of magnitudes, `x / 0` is all ones and `x % 0` is `x`; a signed quotient is
    /// then negated if the signs differ, and a signed remainder if the dividend is negative.
    Div {
        signed: bool,
    },
    Rem {
        signed: bool,
    },
    /// The amount, the second operand, has any width. Past the width, every bit is shifted out.
    Shl,
    LShr,
    AShr,
    /// These three give one bit for two operands of one width.
    Eq,
    Ult,
    Slt,
    /// `[select, then, otherwise]`, with a `select` of one bit.
    Mux,
    /// The bits from `low` up.
    Slice {
        low: u32,
    },
    /// `[word, index]`: the bits from `index * stride` up, with zeros past the word's end.
    Extract {
        stride: u32,
    },
    /// Least significant first.
    Concat,
    /// The operand, repeated to fill the result.
    Replicate,
    ZExt,
    SExt,
    /// The counts take an operand of any width, and give a result wide enough for that width.
    LeadingZeros,
    CountOnes,
    Float(FloatOp, Format),
}

/// An IEEE 754 binary format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Format {
    Single,
    Double,
}

impl Format {
    pub fn of_width(width: u32) -> Format {
        if width == 32 { Format::Single } else { Format::Double }
    }

    pub fn width(self) -> u32 {
        match self {
            Format::Single => 32,
            Format::Double => 64,
        }
    }
}

/// Correctly rounded to nearest even, with denormals. As on x86, a NaN result is the first NaN
/// operand made quiet, or else the quiet NaN with its sign set and no payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// `a * b + c`, rounded once.
    Fma,
    /// One bit: whether the operands stand in one of the chosen relations.
    Compare {
        less: bool,
        equal: bool,
        greater: bool,
        unordered: bool,
    },
    /// To an integer of the same format.
    Round(Rounding),
    /// From an integer of up to 64 bits.
    FromInt {
        signed: bool,
    },
    /// Towards zero, to an integer of up to 64 bits. It saturates, and gives 0 for a NaN.
    ToInt {
        signed: bool,
    },
    /// From the other format.
    Convert,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Rounding {
    Down,
    Up,
    TowardsZero,
    NearestEven,
}

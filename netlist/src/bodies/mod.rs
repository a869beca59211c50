//! The gate-level bodies of the operators that FPGAs lack. Each is written as plain logic, for any
//! width or format, and [`stages`] then cuts it to the latency that a step asks for.

mod figures;
mod float;
mod integer;
mod shift;
mod stages;

pub use self::integer::DSP_PORTS;
use crate::{Bits, Circuit, Error, Netlist, Op};

/// Everything that shapes a body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operator {
    pub op: Op,
    pub width: u32,
    pub latency: u32,
    /// Each one's width, and its value if that is constant.
    pub operands: Vec<(u32, Option<Bits>)>,
}

impl Op {
    pub(crate) fn has_body(&self) -> bool {
        use Op::*;
        matches!(self, Mul { .. } | Div { .. } | Rem { .. } | LeadingZeros | CountOnes | Float(..))
    }
}

impl Operator {
    /// With no constant operand.
    pub fn new(op: &Op, width: u32, operands: impl IntoIterator<Item = u32>, latency: u32) -> Operator {
        Operator {
            op: op.clone(),
            width,
            latency,
            operands: operands.into_iter().map(|it| (it, None)).collect(),
        }
    }

    /// What its module is called, such as `f32.add` or `mul.u.32.by_constant`.
    fn kind(&self) -> String {
        let mut kind = self.op.mnemonic();
        if !matches!(self.op, Op::Float(..)) {
            kind += &format!(".{}", self.operands.iter().map(|it| it.0).fold(self.width, u32::max));
        }
        if self.operands.iter().any(|it| it.1.is_some()) {
            kind += ".with_constant";
        }
        kind
    }

    /// Logic and registers, with an input for each operand that is not constant, and one output.
    /// The multipliers in it each fit a DSP.
    pub(crate) fn body(&self) -> Result<Netlist, Error> {
        self.cut(&self.logic()?)
    }

    fn cut(&self, logic: &Netlist) -> Result<Netlist, Error> {
        // A DSP has registers before its multiplier too.
        let holds_inputs = matches!(self.op, Op::Mul { .. }) && self.latency > 1;
        let mut body = stages::cut(logic, self.latency, holds_inputs);
        body.simplify().map(|()| body)
    }

    fn logic(&self) -> Result<Netlist, Error> {
        let circuit = Circuit::default();
        let operand = |((width, value), name): (&(u32, Option<Bits>), _)| match value {
            Some(bits) => circuit.op(Op::Const(bits.clone()), *width, &[]),
            None => circuit.input(name, *width),
        };
        let operands: Vec<_> = self.operands.iter().zip(["a", "b", "c"]).map(operand).collect();
        let result = match self.op {
            Op::Mul { signed } => integer::multiply(operands[0], operands[1], self.width, signed),
            Op::Div { signed } => integer::divide(operands[0], operands[1], signed).0,
            Op::Rem { signed } => integer::divide(operands[0], operands[1], signed).1,
            Op::LeadingZeros => integer::leading_zeros(operands[0]).resize(self.width),
            Op::CountOnes => integer::count_ones(operands[0]).resize(self.width),
            Op::Float(op, format) => float::body(op, format, self.width, &operands),
            _ => unreachable!("{:?} has no body", self.op),
        };
        circuit.output("result", result);
        let mut logic = circuit.finish(&self.kind());
        logic.simplify().map(|()| logic)
    }
}

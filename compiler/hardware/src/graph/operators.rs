//! The large operators, which are worth sharing: float arithmetic, multipliers, dividers and math functions.

use gatecl_ir::Function;
use gatecl_netlist::{FloatOp, Format, Op};
use smallvec::SmallVec;

use super::{Graph, Kind, NodeId};

/// Multipliers whose widths round up to the same multiple of this are of one kind.
const MULTIPLIER_STEP: u32 = 16;

/// One operator of a kind can do the work of any node of that kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OperatorKind {
    Op { op: Op, width: u32, operands: SmallVec<[u32; 3]> },
    Function(Function, u32),
}

impl OperatorKind {
    /// Such as `f32.add`, `mul.u.32` or `f64.sin`.
    pub fn name(&self) -> String {
        match self {
            OperatorKind::Op { op: op @ Op::Float(..), .. } => op.mnemonic(),
            OperatorKind::Op { op, width, .. } => format!("{}.{width}", op.mnemonic()),
            OperatorKind::Function(function, width) => format!("f{width}.{}", function.name()),
        }
    }

    pub fn width(&self) -> u32 {
        let (OperatorKind::Op { width, .. } | OperatorKind::Function(_, width)) = *self;
        width
    }

    pub fn operand_widths(&self) -> SmallVec<[u32; 3]> {
        match self {
            OperatorKind::Op { operands, .. } => operands.clone(),
            OperatorKind::Function(function, width) => function.argument_widths(*width).into(),
        }
    }
}

impl Graph {
    /// `None` for a node that takes less than the multiplexers to share its operator would.
    pub fn operator_kind(&self, id: NodeId) -> Option<OperatorKind> {
        let width = self.width(id);
        let (op, operands) = match &self[id].kind {
            Kind::Call { function, .. } => return Some(OperatorKind::Function(*function, width)),
            Kind::Op { op, operands } => (op, operands.iter().map(|&it| self.width(it))),
            _ => return None,
        };
        let (op, step) = match *op {
            Op::Float(FloatOp::Compare { .. }, _) => return None,
            Op::Float(FloatOp::Sub, format) => (Op::Float(FloatOp::Add, format), 1),
            Op::Mul { .. } if operands.clone().all(|it| it > 4) => (op.clone(), MULTIPLIER_STEP),
            Op::Float(..) | Op::Div { .. } | Op::Rem { .. } if width > 4 => (op.clone(), 1),
            _ => return None,
        };
        let operands = operands.map(|it| it.next_multiple_of(step)).collect();
        Some(OperatorKind::Op { op, width: width.next_multiple_of(step), operands })
    }

    /// A call of constants is a constant, and a square is a product.
    pub fn call(&mut self, function: Function, operands: &[NodeId]) -> NodeId {
        let width = self.width(operands[0]);
        if let Some(constants) = operands.iter().map(|&it| self.bits(it).cloned()).collect::<Option<Vec<_>>>()
        {
            return self.wide_constant(width, gatecl_math::evaluate(function, width, &constants));
        }
        match *operands {
            [x, y] if function == Function::Pow && self.value(y) == Some(1 << (width - 2)) => {
                self.op(Op::Float(FloatOp::Mul, Format::of_width(width)), width, &[x, x])
            }
            _ => self.add(Kind::Call { function, operands: operands.into() }, width),
        }
    }
}

//! How long each operator takes.

use gatecl_boards::BoardSpec;
use gatecl_netlist::{FloatOp, Format, Op};

use crate::graph::{Graph, Id, Kind};

/// Delays count halves of a LUT level. This is one level, and what reading a queue takes.
pub const LEVEL: u32 = 2;
/// From a block RAM's clock to its data.
pub const RAM_DELAY: u32 = 2 * LEVEL;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cost {
    /// Logic that chains with other logic within a cycle.
    Delay(u32),
    /// A pipelined operator.
    Cycles(u32),
}

pub fn budget(board: &BoardSpec) -> u32 {
    board.logic_depth * LEVEL
}

pub fn cost(graph: &Graph, id: Id, board: &BoardSpec) -> Cost {
    let node = &graph[id];
    let op = match &node.kind {
        Kind::Op(op) => op,
        Kind::Access(_) => return Cost::Cycles(board.depths.ram_read),
        Kind::Phi => return Cost::Delay(1),
        _ => return Cost::Delay(0),
    };
    let width = |at: usize| graph.width(node.args[at]);
    let with_constant = node.args.iter().any(|&arg| graph.value(arg).is_some());
    let carry_chain = |bits: u32| LEVEL + bits.div_ceil(24).min(2) + bits / 48;
    // A LUT chooses among four.
    let tree = |choice_bits: u32| LEVEL * choice_bits.div_ceil(2);
    let delay = match *op {
        Op::Const(_) | Op::Slice { .. } | Op::Concat | Op::Replicate | Op::ZExt | Op::SExt | Op::Not => 0,
        Op::And | Op::Or | Op::Xor => u32::from(!with_constant),
        Op::Mux => 1,
        Op::Add | Op::Sub => carry_chain(node.width),
        Op::Eq | Op::Ult | Op::Slt => carry_chain(width(0)) - 1,
        Op::Shl | Op::LShr | Op::AShr => tree(width(1).min(node.width.ilog2() + 1)),
        Op::Extract { stride } => tree(width(1).min(width(0).div_ceil(stride).next_power_of_two().ilog2())),
        Op::LeadingZeros | Op::CountOnes => LEVEL + tree(width(0).ilog2()),
        Op::Mul { .. } => {
            return Cost::Cycles(board.depths.int_multiply * if width(0).max(width(1)) > 33 { 2 } else { 1 });
        }
        Op::Div { signed } | Op::Rem { signed } => {
            let bits_a_cycle = (budget(board) / (carry_chain(node.width) + LEVEL)).max(1);
            return Cost::Cycles(node.width.div_ceil(bits_a_cycle) + 2 * u32::from(signed));
        }
        Op::Float(op, format) => {
            let depths = if format == Format::Single { board.depths.float } else { board.depths.double };
            return Cost::Cycles(match op {
                FloatOp::Add | FloatOp::Sub => depths.add,
                FloatOp::Mul => depths.multiply,
                FloatOp::Div => depths.divide,
                FloatOp::Sqrt => depths.sqrt,
                FloatOp::Fma => depths.fma,
                FloatOp::Compare { .. } => return Cost::Delay(carry_chain(format.width()) + LEVEL),
                _ => depths.convert,
            });
        }
    };
    Cost::Delay(delay)
}

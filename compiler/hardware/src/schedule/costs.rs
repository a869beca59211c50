//! How long each operator takes.

use gatecl_boards::BoardSpec;
use gatecl_netlist::{FloatOp, Format, Op};

use crate::graph::{Graph, Kind, NodeId};
use crate::modulo::{Clock, Operation};

/// Delays count halves of a LUT level. This is one level, and what reading a queue takes.
const LEVEL: u32 = 2;
/// From a block RAM's clock to its data.
const RAM_DELAY: u32 = 2 * LEVEL;

enum Cost {
    /// Logic that chains with other logic within a cycle.
    Delay(u32),
    /// A pipelined operator.
    Cycles(u32),
}

pub fn clock(board: &BoardSpec) -> Clock {
    Clock { period: board.logic_depth * LEVEL, arrival: LEVEL }
}

/// The node's timing, as an operation with no operands yet.
pub fn operation(graph: &Graph, id: NodeId, board: &BoardSpec) -> Operation {
    let (latency, delay, output_delay) = match graph[id].kind {
        Kind::Access(_) => (board.depths.ram_read, LEVEL, RAM_DELAY),
        Kind::Phi { .. } => (0, 1, 0),
        Kind::Op { ref op, ref operands } => match cost(graph, op, graph.width(id), operands, board) {
            Cost::Delay(delay) => (0, delay, 0),
            // It fills its first cycle.
            Cost::Cycles(cycles) => (cycles, clock(board).period, 0),
        },
        _ => (0, 0, 0),
    };
    Operation { latency, delay, output_delay, ..Operation::default() }
}

fn cost(graph: &Graph, op: &Op, bits: u32, operands: &[NodeId], board: &BoardSpec) -> Cost {
    let width = |at: usize| graph.width(operands[at]);
    let with_constant = operands.iter().any(|&it| graph.value(it).is_some());
    let carry_chain = |bits: u32| LEVEL + bits.div_ceil(24).min(2) + bits / 48;
    // A LUT chooses among four.
    let tree = |choice_bits: u32| LEVEL * choice_bits.div_ceil(2);
    let delay = match *op {
        Op::Const(_) | Op::Slice { .. } | Op::Concat | Op::Replicate | Op::ZExt | Op::SExt | Op::Not => 0,
        Op::And | Op::Or | Op::Xor => u32::from(!with_constant),
        Op::Mux => 1,
        Op::Add | Op::Sub => carry_chain(bits),
        Op::Eq | Op::Ult | Op::Slt => carry_chain(width(0)) - 1,
        Op::Shl | Op::LShr | Op::AShr => tree(width(1).min(bits.ilog2() + 1)),
        Op::Extract { stride } => tree(width(1).min(width(0).div_ceil(stride).next_power_of_two().ilog2())),
        Op::LeadingZeros | Op::CountOnes => LEVEL + tree(width(0).ilog2()),
        Op::Mul { .. } => {
            return Cost::Cycles(board.depths.int_multiply * if width(0).max(width(1)) > 33 { 2 } else { 1 });
        }
        Op::Div { signed } | Op::Rem { signed } => {
            let bits_a_cycle = (clock(board).period / (carry_chain(bits) + LEVEL)).max(1);
            return Cost::Cycles(bits.div_ceil(bits_a_cycle) + 2 * u32::from(signed));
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

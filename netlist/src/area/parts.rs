//! What single parts take, for estimates that are made before there is a netlist.

use super::logic::{Cell, Cells};
use super::{Area, memory};
use crate::Op;
use crate::primitives::DEEPEST_IN_LUTS;

impl Area {
    /// Each operand has a width, and its operator if that is a constant.
    pub fn of_operator(op: &Op, width: u32, operands: &[(u32, Option<&Op>)]) -> Area {
        let mut cells = Cells::default();
        for &(width, constant) in operands {
            cells.push(Cell::new(constant, width, std::iter::empty(), 0));
        }
        cells.push(Cell::new(Some(op), width, 0..operands.len() as u32, 1));
        cells.logic() + cells.operators()
    }

    /// A LUT delays one bit by up to 32 cycles. Short delays stay in flip-flops.
    pub fn of_delay(bits: u32, cycles: u32) -> Area {
        Area::of_luts(if cycles < 3 { 0 } else { bits * cycles.div_ceil(32) })
    }

    pub fn of_fifo(bits: u32, depth: u32) -> Area {
        let pointers = Area::of_luts(4 + depth.ilog2());
        if depth <= DEEPEST_IN_LUTS {
            pointers + memory::in_luts(bits, depth)
        } else {
            pointers + Area::of_ram(bits, depth) + Area::of_luts(bits + 2 * depth.ilog2())
        }
    }

    /// With one port that writes, and one that reads at the clock's edge.
    pub fn of_ram(width: u32, depth: u32) -> Area {
        memory::cheapest(width, depth, 1, false)
    }
}

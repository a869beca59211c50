//! What single parts take, for estimates that are made before there is a netlist.

use super::logic::{Cell, Cells};
use super::memory::{self, Shape};
use super::{Area, registers};
use crate::Op;
use crate::primitives::DEEPEST_IN_LUTS;

impl Area {
    /// Each operand has a width, and its operator if that is a constant.
    pub fn of_operator(op: &Op, width: u32, operands: &[(u32, Option<&Op>)], latency: u32) -> Area {
        let mut cells = Cells::default();
        for &(width, constant) in operands {
            cells.push(Cell::new(constant, width, std::iter::empty(), 0));
        }
        cells.push(Cell::new(Some(op), width, 0..operands.len() as u32, latency));
        cells.sample(operands.len() as u32);
        cells.logic() + cells.operators()
    }

    /// Of a value in a pipeline that waits in so many registers. The last stays a flip-flop.
    pub fn of_delay(bits: u32, registers: u32) -> Area {
        registers::of_row(bits, registers.saturating_sub(1)) + registers::of_row(bits, registers.min(1))
    }

    pub fn of_fifo(bits: u32, depth: u32) -> Area {
        let pointers = if bits == 0 { 1 } else { 2 } * depth.ilog2();
        let control = Area::of_luts(4 + pointers) + Area::of_flip_flops(2 + pointers);
        if depth <= DEEPEST_IN_LUTS {
            control + memory::in_luts(bits, depth)
        } else {
            control
                + Area::of_ram(bits, depth)
                + Area::of_luts(bits + pointers)
                + Area::of_flip_flops(2 * bits)
        }
    }

    pub fn of_rom(width: u32, depth: u32) -> Area {
        memory::table(width, depth)
    }

    /// With one port that writes, and one that reads at the clock's edge.
    pub fn of_ram(width: u32, depth: u32) -> Area {
        memory::cheapest(Shape { width, depth, lanes: 1, two_way: false, has_contents: false })
    }
}

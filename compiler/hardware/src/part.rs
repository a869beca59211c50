//! What the compiler knows of a board's FPGA: its delays, and its resources.

use gatecl_boards::{BoardSpec, Family};
use gatecl_netlist::{Area, Delays};

/// The block RAMs that hold what a URAM does.
const BLOCKS_IN_URAM: u64 = 8;

fn is_ecp5(board: &BoardSpec) -> bool {
    board.family == Some(Family::Ecp5)
}

pub fn delays(board: &BoardSpec) -> &'static Delays {
    if is_ecp5(board) { &Delays::ECP5 } else { &Delays::ULTRASCALE }
}

/// The logic that fits in a cycle.
pub fn period(board: &BoardSpec) -> u32 {
    delays(board).period(board.clock_mhz, board.logic_depth)
}

pub fn resources(board: &BoardSpec) -> Area {
    let all = board.room;
    let flip_flops = all.ff.map_or(u64::from(all.lut) * if is_ecp5(board) { 1 } else { 2 }, u64::from);
    Area {
        luts: all.lut.into(),
        flip_flops,
        dsps: all.dsp.into(),
        bram36: all.bram.into(),
        uram: all.uram.into(),
    }
}

/// An area is counted for UltraScale+. The ECP5's LUTs have four inputs, and its multipliers 18 bits.
pub fn on_board(mut area: Area, board: &BoardSpec) -> Area {
    if board.room.uram == 0 {
        area.bram36 += BLOCKS_IN_URAM * std::mem::take(&mut area.uram);
    }
    if is_ecp5(board) { Area { luts: area.luts * 2, dsps: area.dsps * 2, ..area } } else { area }
}

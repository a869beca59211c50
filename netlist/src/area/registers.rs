//! Registers: flip-flops, but for those in a row that synthesis makes into a shift register in LUTs.

use super::Area;
use crate::{Net, Netlist, Origin};

/// The fewest registers that become a shift register, and the most that one LUT holds.
pub(super) const SHORTEST_SHIFT: u32 = 3;
pub(super) const LONGEST_SHIFT: u32 = 32;

/// The row of registers that ends in one, which nothing reads on the way. Empty if the row goes on.
#[derive(Clone, Copy)]
pub(crate) struct Row(u32);

impl Row {
    pub fn is_in_luts(self) -> bool {
        self.0 >= SHORTEST_SHIFT
    }
}

impl Netlist {
    /// For each register of a simplified netlist. A row's registers come in its order.
    pub(crate) fn shift_registers(&self) -> Vec<Row> {
        let mut readers = vec![0u32; self.nets.len()];
        let operands = self.nets.iter().flat_map(|node| node.driver.operands().iter().copied());
        operands.chain(self.registers.iter().map(|it| it.next)).for_each(|net| readers[net.index()] += 1);
        let (origins, mut rows) = (self.origins(), vec![Row(1); self.registers.len()]);
        for (index, it) in self.registers.iter().enumerate() {
            if let Origin::Register(before) = origins[it.next.index()]
                && before < index
                && readers[it.next.index()] == 1
                && self.constant(it.reset).is_some()
                && (self.registers[before].enable, self.registers[before].reset) == (it.enable, it.reset)
            {
                rows[index] = Row(std::mem::replace(&mut rows[before], Row(0)).0 + 1);
            }
        }
        rows
    }

    pub(crate) fn area_of_registers(&self) -> Area {
        self.area_of_varying_registers(|net| self.width(net))
    }

    /// `varying` gives the bits of a net that are not constant.
    pub(super) fn area_of_varying_registers(&self, varying: impl Fn(Net) -> u32) -> Area {
        let rows = self.registers.iter().zip(self.shift_registers());
        rows.map(|(it, row)| of_row(varying(it.next).max(1), row.0)).sum()
    }
}

pub(super) fn of_row(bits: u32, registers: u32) -> Area {
    match registers {
        ..SHORTEST_SHIFT => Area::of_flip_flops(bits * registers),
        _ => Area::of_luts(bits * registers.div_ceil(LONGEST_SHIFT)),
    }
}

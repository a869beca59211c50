//! How long logic takes, on each family of parts.

mod paths;

pub use self::paths::LongestPath;
use crate::Op;

/// In picoseconds, beyond what a path from one flip-flop straight to another takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Delays {
    /// That path itself.
    pub register: u32,
    /// The slowest that a function of six bits is.
    pub level: u32,
    /// Each time that the inputs of some logic double.
    pub gate: u32,
    /// Into a carry chain and out of it, and then along each of its bits.
    pub carry_chain: u32,
    pub carry_bit: u32,
    /// Through a DSP, into its own register.
    pub multiplier: u32,
    /// From that register, which stands before the DSP's adder.
    pub product: u32,
    /// From the clock to the data of each kind of memory.
    pub lut_ram: u32,
    pub shift_register: u32,
    pub block_ram: u32,
    /// Before the clock, at a memory's pins.
    pub ram_setup: u32,
    /// The same for the data of a RAM in LUTs, as most queues are.
    pub lut_ram_setup: u32,
    /// What all of these must be multiplied by, in percent, to give the part's own time.
    pub scale: u32,
}

impl Delays {
    /// The figures are Yosys's for the logic of the 7 series, so that its `sta` can check them. The scale stands for
    /// a faster part and its wires together, and is an assumption.
    pub const ULTRASCALE: Delays = Delays {
        register: 400,
        level: 675,
        gate: 170,
        carry_chain: 950,
        carry_bit: 29,
        multiplier: 2750,
        product: 1370,
        lut_ram: 850,
        shift_register: 1170,
        block_ram: 2150,
        ram_setup: 600,
        lut_ram_setup: 460,
        scale: 89,
    };

    /// With usual wires, at speed grade 6.
    pub const ECP5: Delays = Delays {
        register: 1300,
        level: 2200,
        gate: 600,
        carry_chain: 2500,
        carry_bit: 45,
        multiplier: 7000,
        product: 1000,
        lut_ram: 1500,
        shift_register: 0,
        block_ram: 6500,
        ram_setup: 1000,
        lut_ram_setup: 1000,
        scale: 100,
    };

    /// The logic that fits in a cycle of this clock, and in so many levels.
    pub fn period(&self, megahertz: u32, levels: u32) -> u32 {
        let of_clock = (100_000_000 / (megahertz * self.scale)).saturating_sub(self.register);
        of_clock.clamp(self.level, levels * self.level)
    }

    /// The clock at which this much logic fills a cycle.
    pub fn megahertz(&self, logic: u32) -> u32 {
        100_000_000 / ((logic + self.register) * self.scale)
    }

    /// Of any function of so many bits, such as their `or`.
    pub fn tree(&self, inputs: u32) -> u32 {
        self.gate * inputs.next_power_of_two().ilog2()
    }

    fn carry(&self, bits: u32) -> u32 {
        if bits <= 2 { self.tree(2 * bits) } else { self.carry_chain + self.carry_bit * bits }
    }

    /// Of an operator within one cycle. Each operand has a width, and whether it is constant.
    /// Those that have a body are counted only where that is a few LUTs, or a DSP.
    pub fn of_logic(&self, op: &Op, width: u32, operands: &[(u32, bool)]) -> u32 {
        let varying = || operands.iter().filter(|it| !it.1);
        let inputs: u32 = varying().map(|it| it.0).sum();
        // A LUT chooses among four.
        let choice = |places: u32| match operands[1] {
            (_, true) => 0,
            (bits, false) => bits.min(places.next_power_of_two().ilog2() + 1) * self.gate * 3 / 2,
        };
        match *op {
            Op::Const(_) | Op::Slice { .. } | Op::Concat | Op::Replicate | Op::ZExt | Op::SExt | Op::Not => 0,
            Op::And | Op::Or | Op::Xor => self.tree(varying().count() as u32),
            Op::Mux => self.gate * 3 / 2,
            Op::Add | Op::Sub => self.carry(width),
            Op::Eq => self.tree(inputs),
            Op::Ult | Op::Slt if inputs <= 8 => self.tree(inputs),
            Op::Ult | Op::Slt => self.gate + self.carry(inputs.div_ceil(6).max(3)),
            Op::Extract { .. } if operands[0].1 => self.level + self.gate * operands[1].0.saturating_sub(6),
            Op::Extract { stride } => choice(operands[0].0.div_ceil(stride.max(1))),
            Op::Shl | Op::LShr | Op::AShr => choice(width),
            Op::LeadingZeros => self.tree(inputs) * 3 / 2,
            Op::CountOnes => 2 * self.tree(inputs) + self.carry(3),
            Op::Float(..) => self.carry(inputs / 6) + self.level,
            Op::Mul { .. } | Op::Div { .. } | Op::Rem { .. } => self.multiplier,
        }
    }

    /// The part of an operator's delay that its low bits do not take. An adder that follows need not wait for it.
    pub fn ripple(&self, op: &Op, width: u32) -> u32 {
        if matches!(op, Op::Add | Op::Sub) && width > 2 { self.carry_bit * width } else { 0 }
    }

    /// When the operator's result is there, given when each operand is. Gates merge into LUTs, in which
    /// a late input passes the early ones by.
    pub(crate) fn after(
        &self,
        op: &Op,
        width: u32,
        operands: &[(u32, bool)],
        arrivals: &[Arrival],
    ) -> Arrival {
        let varying = || arrivals.iter().zip(operands).filter(|it| !it.1.1).map(|it| *it.0);
        let merged = |a: u32, b: u32| a.max(b) + (self.gate >> (a.abs_diff(b) / self.gate).min(2));
        let latest = varying().max().unwrap_or_default();
        match *op {
            Op::And | Op::Or | Op::Xor | Op::Mux => {
                varying().map(|it| it.time).reduce(merged).unwrap_or(0).into()
            }
            Op::Concat | Op::ZExt | Op::SExt => latest,
            Op::Slice { low } => {
                Arrival { ripple: latest.ripple.saturating_sub(low * self.carry_bit), ..latest }
            }
            _ => {
                let (ripple, own) = (self.ripple(op, width), self.of_logic(op, width, operands));
                let start = varying().map(|it| it.time - it.ripple.min(ripple)).max();
                Arrival { time: start.map_or(0, |start| start + own), ripple: start.map_or(0, |_| ripple) }
            }
        }
    }
}

/// When a word's last bit is there, and by how much its first is earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Arrival {
    pub time: u32,
    ripple: u32,
}

impl From<u32> for Arrival {
    fn from(time: u32) -> Arrival {
        Arrival { time, ripple: 0 }
    }
}

//! The LUTs of plain logic, by packing gates into cones.

use smallvec::SmallVec;

use super::{Area, operators};
use crate::{Bits, Op};

/// A net or a step.
pub(super) struct Cell<'a> {
    op: Option<&'a Op>,
    width: u32,
    operands: SmallVec<[u32; 3]>,
    /// How many of its bits are not constant, at most.
    pub varying: u32,
    readers: u32,
    latency: u32,
    /// Whether something other than a gate takes it, so that a LUT must end there.
    sampled: bool,
}

impl<'a> Cell<'a> {
    pub fn new(op: Option<&'a Op>, width: u32, operands: impl Iterator<Item = u32>, latency: u32) -> Self {
        Cell {
            op,
            width,
            operands: operands.collect(),
            varying: width,
            readers: 0,
            latency,
            sampled: latency > 0,
        }
    }

    fn is_gate(&self) -> bool {
        matches!(self.op, Some(Op::And | Op::Or | Op::Xor | Op::Mux | Op::Not))
    }

    fn constant(&self) -> Option<&'a Bits> {
        if let Some(Op::Const(bits)) = self.op { Some(bits) } else { None }
    }
}

#[derive(Default)]
pub(super) struct Cells<'a>(Vec<Cell<'a>>);

/// For a multiplexer of one bit.
fn luts_to_choose(choices: u64) -> u64 {
    choices.saturating_sub(1).div_ceil(3)
}

impl<'a> Cells<'a> {
    pub fn push(&mut self, mut cell: Cell<'a>) {
        cell.operands.retain(|&mut operand| (operand as usize) < self.0.len());
        let operands = || cell.operands.iter().map(|&it| &self.0[it as usize]);
        let mask = operands().find_map(Cell::constant).map(Bits::count_ones);
        let sum = operands().map(|it| it.varying).sum();
        cell.varying = cell.varying.min(match cell.op {
            Some(Op::Const(_) | Op::Concat | Op::ZExt | Op::SExt | Op::Not | Op::Or | Op::Xor) => sum,
            Some(Op::And) => {
                operands().map(|it| it.varying).filter(|&it| it > 0).chain(mask).min().unwrap_or(0)
            }
            Some(Op::Add) => sum + 1,
            _ => cell.width,
        });
        for &operand in &cell.operands {
            self.0[operand as usize].readers += 1;
            self.0[operand as usize].sampled |= !cell.is_gate();
        }
        self.0.push(cell);
    }

    pub fn sample(&mut self, index: u32) {
        self.0[index as usize].sampled = true;
    }

    pub fn varying(&self, index: u32) -> u32 {
        self.0[index as usize].varying
    }

    fn operands(&self, cell: &Cell<'_>) -> SmallVec<[&Cell<'a>; 3]> {
        cell.operands.iter().map(|&it| &self.0[it as usize]).collect()
    }

    pub fn operators(&self) -> Area {
        let area = |cell: &Cell<'_>| {
            let operands: Vec<_> = self.operands(cell).iter().map(|it| (it.width, it.constant())).collect();
            let op = cell.op.filter(|op| op.has_body() && !operands.is_empty())?;
            Some(operators::area(op, cell.width, &operands, cell.latency))
        };
        self.0.iter().filter_map(area).sum()
    }

    pub fn logic(&self) -> Area {
        // For each cell, the inputs that a bit of it brings into its reader's LUT.
        let (mut pins, mut luts): (Vec<u64>, u64) = (Vec::with_capacity(self.0.len()), 0);
        // For each that is a tree of multiplexers that is about balanced, the words that it chooses among.
        let mut trees: Vec<u64> = Vec::with_capacity(self.0.len());
        for cell in &self.0 {
            trees.push(self.tree(cell, &pins, &trees));
            let brought = |&it: &u32| match pins[it as usize] {
                many if many > 1 && self.0[it as usize].width != cell.width => {
                    luts += (many - 1).div_ceil(4);
                    1
                }
                pins => pins,
            };
            let cone: u64 = cell.operands.iter().map(brought).sum();
            pins.push(if cell.is_gate() && !cell.sampled && cell.readers == 1 {
                cone
            } else {
                let each = match trees[trees.len() - 1] {
                    words @ 8.. => luts_to_choose(words),
                    _ => cone.saturating_sub(1).div_ceil(4),
                };
                let gates = each * u64::from(cell.varying);
                luts += if cell.is_gate() { gates } else { self.word_operator(cell) };
                cell.constant().is_none().into()
            });
        }
        Area::of_luts(luts)
    }

    fn tree(&self, cell: &Cell<'_>, pins: &[u64], trees: &[u64]) -> u64 {
        let (Some(Op::Mux), &[_, a, b]) = (cell.op, &cell.operands[..]) else { return 0 };
        let [a, b] = [a, b].map(|it| if pins[it as usize] > 1 { trees[it as usize] } else { 1 });
        // A chain has a select for each word, so its LUTs take fewer.
        if a.min(b) > 0 && a.max(b) <= 4 * a.min(b) { a + b } else { 0 }
    }

    fn word_operator(&self, cell: &Cell<'_>) -> u64 {
        let (Some(op), &[a, b]) = (cell.op, &self.operands(cell)[..]) else { return 0 };
        let [width, first, second] = [cell.width, a.varying, b.varying].map(u64::from);
        match *op {
            Op::Add | Op::Sub => first.min(second),
            Op::Eq => (first + second).div_ceil(5),
            Op::Ult | Op::Slt => (first + second).div_ceil(3),
            Op::Shl | Op::LShr | Op::AShr if first == 0 => width,
            Op::Shl | Op::LShr | Op::AShr => {
                // A rank of LUTs takes two bits of the amount. A short word spreads only as far as those reach.
                let reach =
                    |rank: u64| if *op == Op::Shl { width.min(first + (1 << (2 * rank)) - 1) } else { width };
                (1..=second.min(width.ilog2().into()).div_ceil(2)).map(reach).sum::<u64>() * 5 / 4
            }
            Op::Extract { stride } => {
                let choices = u64::from(a.width.div_ceil(stride.max(1))).min(1 << second.min(32));
                let shifter = (first + width * second).div_ceil(2);
                if first == 0 {
                    width * choices.div_ceil(64)
                } else {
                    shifter.min(width * luts_to_choose(choices))
                }
            }
            _ => 0,
        }
    }
}

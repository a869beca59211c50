//! Finds what a loop does to the arrays by running it, so that it may be written in any way.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_ir::{BlockId, Cast, Cfg, Kernel, Loop, Op, Terminator, Type, Value, mask, signed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Arrays, Place, array_of};

/// The most instructions that are run for one kernel.
const MOST_STEPS: usize = 1 << 24;

/// Where a cell's new contents come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// What a cell of the same array held before the loop.
    Cell(Place),
    Bits(u128),
    /// A value from before the loop, from this byte on.
    Part(Value, u32),
}

/// A loop that does nothing but move and fill cells.
pub struct Move {
    pub preheader: BlockId,
    pub blocks: Vec<BlockId>,
    /// The edge by which it is left.
    pub exit: (BlockId, BlockId),
    pub arrays: BTreeSet<u32>,
    pub writes: BTreeMap<Place, Origin>,
}

#[derive(Clone)]
enum Known {
    Number(u128),
    Address(Place),
    /// What a load from this array gave.
    Cells(u32, Vec<Origin>),
    Outside(Value),
}

/// Whether the loop has only the instructions that a move can have.
pub fn only_moves(kernel: &Kernel, info: &Loop) -> bool {
    let insts = || info.blocks.iter().flat_map(|&block| &kernel[block].insts).map(|&value| &kernel[value]);
    insts().any(|inst| inst.op.has_effect())
        && insts().all(|inst| match inst.op {
            Op::Load { address, .. } | Op::Store { address, .. } => array_of(kernel, address).is_some(),
            Op::Phi(_) | Op::Element(..) | Op::Select { .. } | Op::Cast(Cast::Bits, _) => true,
            _ => !inst.op.has_effect() && !matches!(inst.ty, Type::F32 | Type::F64),
        })
}

pub fn find(arrays: &Arrays, cfg: &Cfg) -> Vec<Move> {
    let (mut moves, mut steps) = (Vec::<Move>::new(), 0);
    let is_long = |(&array, &cell): (&u32, &u32)| {
        arrays.kernel.variables[array as usize].size / cell > arrays.rings.smallest_array
    };
    for info in cfg.loops.iter().filter(|_| arrays.cell_bytes.iter().any(is_long)) {
        let is_inside_one = moves.iter().any(|it| it.blocks.contains(&info.header));
        if !is_inside_one
            && info.exits.len() == 1
            && only_moves(arrays.kernel, info)
            && gives_nothing(arrays.kernel, info)
        {
            let (preheader, blocks, exit) = (info.preheader, info.blocks.clone(), info.exits[0]);
            let effect = Move { preheader, blocks, exit, arrays: BTreeSet::new(), writes: BTreeMap::new() };
            moves.extend(Run { arrays, known: FxHashMap::default(), effect }.finish(info.header, &mut steps));
        }
    }
    moves
}

/// Nothing after the loop uses a value of it.
fn gives_nothing(kernel: &Kernel, info: &Loop) -> bool {
    let own: FxHashSet<Value> =
        info.blocks.iter().flat_map(|&block| kernel[block].insts.iter().copied()).collect();
    kernel.block_ids().filter(|block| !info.blocks.contains(block)).all(|block| {
        let operands = kernel[block].insts.iter().flat_map(|&value| kernel[value].op.operands());
        operands.chain(kernel[block].terminator.condition()).all(|used| !own.contains(&used))
    })
}

struct Run<'a> {
    arrays: &'a Arrays<'a>,
    known: FxHashMap<Value, Known>,
    effect: Move,
}

impl Run<'_> {
    fn finish(mut self, header: BlockId, steps: &mut usize) -> Option<Move> {
        let kernel = self.arrays.kernel;
        let mut edge = (self.effect.preheader, header);
        while edge != self.effect.exit {
            let (from, block) = (edge.0, &kernel[edge.1]);
            *steps = Some(*steps + block.insts.len() + 1).filter(|&steps| steps <= MOST_STEPS)?;
            let entering = |&value: &Value| match &kernel[value].op {
                Op::Phi(incoming) => Some((value, self.get(incoming.iter().find(|it| it.0 == from)?.1))),
                _ => None,
            };
            let phis: Vec<_> = block.insts.iter().map_while(entering).collect();
            let others = &block.insts[phis.len()..];
            self.known.extend(phis);
            for &value in others {
                let result = self.step(value)?;
                self.known.insert(value, result);
            }
            edge.0 = edge.1;
            edge.1 = match block.terminator {
                Terminator::Jump(to) => to,
                Terminator::Branch { condition, then, otherwise } => {
                    [otherwise, then][self.number(condition)? as usize]
                }
                _ => return None,
            };
        }
        self.effect.writes.retain(|&place, origin| *origin != Origin::Cell(place));
        Some(self.effect)
    }

    fn get(&self, value: Value) -> Known {
        let fixed = || self.arrays.kernel.constant(value).map(Known::Number);
        let address = || self.arrays.places.get(&value).copied().map(Known::Address);
        self.known.get(&value).cloned().or_else(fixed).or_else(address).unwrap_or(Known::Outside(value))
    }

    fn number(&self, value: Value) -> Option<u128> {
        if let Known::Number(bits) = self.get(value) { Some(bits) } else { None }
    }

    fn cells(&mut self, access: Value, address: Value) -> Option<(u32, Vec<Place>)> {
        let Known::Address(place) = self.get(address) else { return None };
        self.effect.arrays.insert(place.0);
        Some((place.0, self.arrays.cells(access, place)?))
    }

    fn step(&mut self, value: Value) -> Option<Known> {
        let kernel = self.arrays.kernel;
        let ty = kernel[value].ty;
        Some(match kernel[value].op {
            Op::Offset(base, bytes) => {
                let Known::Address((array, at)) = self.get(base) else { return None };
                Known::Address((
                    array,
                    at.wrapping_add_signed(signed(self.number(bytes)?, 64).try_into().ok()?),
                ))
            }
            Op::Load { address, .. } => {
                let (array, cells) = self.cells(value, address)?;
                let now = |cell| self.effect.writes.get(&cell).copied().unwrap_or(Origin::Cell(cell));
                Known::Cells(array, cells.into_iter().map(now).collect())
            }
            Op::Element(load, index) => {
                let Known::Cells(array, origins) = self.get(load) else { return None };
                let each = ty.bytes() / self.arrays.cell_bytes[&array];
                Known::Cells(array, origins.chunks(each as usize).nth(index as usize)?.to_vec())
            }
            Op::Store { address, ref values, .. } => {
                let (array, cells) = self.cells(value, address)?;
                let origins = values.iter().map(|&it| self.split(it, array)).collect::<Option<Vec<_>>>()?;
                self.effect.writes.extend(cells.into_iter().zip(origins.concat()));
                Known::Number(0)
            }
            Op::Cast(Cast::Bits, from) => self.get(from),
            Op::Select { condition, then, otherwise } => {
                self.get([otherwise, then][self.number(condition)? as usize])
            }
            ref op => Known::Number(kernel.evaluate(op, ty, |it| self.number(it))?),
        })
    }

    /// A value as cells of this array.
    fn split(&self, value: Value, array: u32) -> Option<Vec<Origin>> {
        let cell = self.arrays.cell_bytes[&array];
        let starts = (0..self.arrays.kernel[value].ty.bytes()).step_by(cell as usize);
        match self.get(value) {
            Known::Number(bits) => {
                Some(starts.map(|at| Origin::Bits(bits >> (at * 8) & mask(cell * 8))).collect())
            }
            Known::Outside(value) => Some(starts.map(|at| Origin::Part(value, at)).collect()),
            Known::Cells(from, origins) => (from == array).then_some(origins),
            Known::Address(_) => None,
        }
    }
}

//! Replaces the arrays by values and rings, and each move by what it does to those.

use std::collections::BTreeMap;

use gatecl_ir::{
    Access, Binary, BlockId, Cast, Cfg, Compare, Kernel, Location, NoWrap, Op, Remark, Space, Terminator,
    Type, Value, Variable,
};
use rustc_hash::FxHashMap;

use super::layout::Line;
use super::moves::Origin;
use super::{Place, Shifts};

/// Lines that move together share a ring, up to this width.
const WIDEST_RING_BYTES: u32 = 16;
const I32: Type = Type::Int(32);

/// What lasts from one block to the next. Rings and lines go by their index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slot {
    Cell(Place),
    /// The ring's oldest entry.
    Position(usize),
    /// The ring has not been round since it was filled, so its lines give their filling.
    Filled(usize),
    Filling(usize),
}

struct Ring {
    lines: Vec<usize>,
    variable: Value,
}

type State = BTreeMap<Slot, Value>;

impl Shifts {
    pub fn apply(self, kernel: &mut Kernel) {
        if self.moves.is_empty() {
            return;
        }
        kernel.remarks.insert(Remark::ShiftRegister);
        for effect in &self.moves {
            kernel[effect.preheader].terminator = Terminator::Jump(effect.exit.1);
            kernel.rename_predecessor(effect.exit.1, effect.exit.0, effect.preheader);
        }
        let rings = self.rings(kernel);
        let (state, replaced, insts, at) = Default::default();
        let mut rewriter = Rewriter { shifts: &self, rings: &rings, kernel, state, replaced, insts, at };
        rewriter.run();
        let Rewriter { replaced, .. } = rewriter;
        kernel.map_uses(|value| {
            std::iter::successors(Some(value), |it| replaced.get(it).copied()).last().unwrap_or(value)
        });
        kernel.drop_unreachable_blocks();
        kernel.simplify();
    }

    /// How many others feed it in a row. In one ring with them, it would seem to feed itself.
    fn lines_before(&self, line: &Line) -> usize {
        let (layout, writes) = (&self.layout, &self.moves[line.shifted_by].writes);
        let fed_by =
            |cell: Place| layout.lines.iter().find(|it| (it.head, it.shifted_by) == (cell, line.shifted_by));
        let before = |&(origin, count): &(Origin, usize)| match origin {
            Origin::Cell(cell) => {
                fed_by(cell).map(|it| (it.source, count + 1)).or(writes.get(&cell).map(|&it| (it, count)))
            }
            _ => None,
        };
        std::iter::successors(Some((line.source, 0)), before)
            .take(layout.kept.len())
            .last()
            .map_or(0, |it| it.1)
    }

    fn rings(&self, kernel: &mut Kernel) -> Vec<Ring> {
        let mut alike = BTreeMap::<_, Vec<usize>>::new();
        for (index, line) in self.layout.lines.iter().enumerate() {
            let fillers: Vec<usize> = line.fills.iter().map(|it| it.0).collect();
            alike
                .entry((line.head.0, line.shifted_by, line.length, fillers, self.lines_before(line)))
                .or_default()
                .push(index);
        }
        let mut rings = Vec::new();
        for ((array, _, length, ..), mut lines) in alike {
            let cell = self.cell_bytes[&array];
            lines.sort_by_key(|&index| self.layout.lines[index].head);
            while !lines.is_empty() {
                let count = (1 << lines.len().ilog2()).min(WIDEST_RING_BYTES / cell);
                let whole = kernel.variables[array as usize].clone();
                kernel.variables.push(Variable {
                    size: count * cell * length,
                    align: count * cell,
                    banks: Vec::new(),
                    declared_in: None,
                    ..whole
                });
                let address = Op::Variable(kernel.variables.len() as u32 - 1);
                let variable = kernel.add_inst(address, Type::Ptr(Space::Private), Location::default());
                rings.push(Ring { lines: lines.drain(..count as usize).collect(), variable });
            }
        }
        rings
    }
}

struct Rewriter<'a> {
    shifts: &'a Shifts,
    rings: &'a [Ring],
    kernel: &'a mut Kernel,
    state: State,
    replaced: FxHashMap<Value, Value>,
    /// The block that is being written, and the place that its new instructions get.
    insts: Vec<Value>,
    at: Location,
}

impl Rewriter<'_> {
    /// Every slot gets a phi wherever paths meet. Simplifying drops the needless ones.
    fn run(&mut self) {
        let cfg = Cfg::new(self.kernel);
        let (mut ends, mut phis) = (FxHashMap::<BlockId, State>::default(), Vec::new());
        self.start();
        for &block in &cfg.order {
            self.at = self.kernel[block].at;
            match cfg.predecessors(block) {
                [] => {}
                [only] => self.state = ends[only].clone(),
                _ => {
                    for (slot, earlier) in self.state.clone() {
                        let phi = self.emit(Op::Phi(Vec::new()), self.kernel[earlier].ty);
                        self.state.insert(slot, phi);
                        phis.push((block, slot, phi));
                    }
                }
            }
            for value in std::mem::take(&mut self.kernel[block].insts) {
                self.at = self.kernel[value].at;
                self.instruction(value);
            }
            if let Some(index) = self.shifts.moves.iter().position(|it| it.preheader == block) {
                self.at = self.kernel[self.shifts.moves[index].exit.0].at;
                self.carry_out(index);
            }
            self.kernel[block].insts = std::mem::take(&mut self.insts);
            ends.insert(block, self.state.clone());
        }
        for (block, slot, phi) in phis {
            self.kernel[phi].op =
                Op::Phi(cfg.predecessors(block).iter().map(|&from| (from, ends[&from][&slot])).collect());
        }
    }

    fn start(&mut self) {
        let layout = &self.shifts.layout;
        let cells = layout.kept.iter().map(|&cell| (Slot::Cell(cell), cell));
        for (slot, cell) in cells
            .chain(layout.lines.iter().enumerate().map(|(index, line)| (Slot::Filling(index), line.head)))
        {
            let undefined = self.kernel.add_inst(Op::Undefined, self.cell_type(cell), Location::default());
            self.state.insert(slot, undefined);
        }
        for ring in 0..self.rings.len() {
            self.rewind(ring, false);
        }
    }

    fn rewind(&mut self, ring: usize, filled: bool) {
        let (position, filled) = (self.number(I32, 0), self.number(Type::BOOL, filled.into()));
        self.state.extend([(Slot::Position(ring), position), (Slot::Filled(ring), filled)]);
    }

    fn instruction(&mut self, value: Value) {
        let inst = self.kernel[value].clone();
        let place = inst.op.address().and_then(|address| self.shifts.places.get(&address).copied());
        let Some((array, mut at)) = place.filter(|place| self.shifts.cell_bytes.contains_key(&place.0))
        else {
            match inst.op {
                Op::Element(load, index) if self.replaced.contains_key(&load) => {
                    // A load's elements are made one after the other.
                    self.replaced.insert(value, Value(self.replaced[&load].0 + index));
                }
                _ => self.insts.push(value),
            }
            return;
        };
        let cell = self.shifts.cell_bytes[&array];
        match inst.op {
            Op::Load { count, .. } => {
                let elements: Vec<Value> = (0..count)
                    .map(|index| self.read((array, at + index * inst.ty.bytes()), inst.ty.bytes()))
                    .collect();
                let typed: Vec<Value> =
                    elements.into_iter().map(|bits| self.emit(Op::Cast(Cast::Bits, bits), inst.ty)).collect();
                self.replaced.insert(value, typed[0]);
            }
            Op::Store { values, .. } => {
                for stored in values {
                    for start in (0..self.kernel[stored].ty.bytes()).step_by(cell as usize) {
                        let part = self.contents(Origin::Part(stored, start), (array, at));
                        self.state.insert(Slot::Cell((array, at)), part);
                        at += cell;
                    }
                }
            }
            _ => unreachable!("an array with other accesses is unfit"),
        }
    }

    /// Neighbouring cells as one integer.
    fn read(&mut self, (array, start): Place, bytes: u32) -> Value {
        let ty = Type::Int(bytes as u8 * 8);
        let mut whole = self.number(ty, 0);
        for at in (0..bytes).step_by(self.shifts.cell_bytes[&array] as usize) {
            let part = self.resize(self.state[&Slot::Cell((array, start + at))], ty);
            let part = self.with_number(Binary::Shl, part, at * 8);
            whole = self.emit(Op::Binary(Binary::Or, whole, part, NoWrap::default()), ty);
        }
        whole
    }

    /// What goes from `origin` into a cell like `to`.
    fn contents(&mut self, origin: Origin, to: Place) -> Value {
        match origin {
            Origin::Cell(from) => self.state[&Slot::Cell(from)],
            Origin::Bits(bits) => self.number(self.cell_type(to), bits),
            Origin::Part(value, start) => {
                let bits =
                    self.emit(Op::Cast(Cast::Bits, value), Type::Int(self.kernel[value].ty.bits() as u8));
                let shifted = self.with_number(Binary::LShr, bits, start * 8);
                self.resize(shifted, self.cell_type(to))
            }
        }
    }

    /// All is read before anything is written.
    fn carry_out(&mut self, index: usize) {
        let (shifts, mut changes) = (self.shifts, State::new());
        for (number, ring) in self.rings.iter().enumerate() {
            if shifts.layout.lines[ring.lines[0]].shifted_by == index {
                self.turn(number, &mut changes);
            }
            for &line in &ring.lines {
                let Line { head, fills, .. } = &shifts.layout.lines[line];
                for &(_, origin) in fills.iter().filter(|it| it.0 == index) {
                    changes.insert(Slot::Filling(line), self.contents(origin, *head));
                    self.rewind(number, true);
                }
            }
        }
        for &cell in &shifts.layout.kept {
            if let Some(&origin) =
                shifts.moves[index].writes.get(&cell).filter(|_| !changes.contains_key(&Slot::Cell(cell)))
            {
                changes.insert(Slot::Cell(cell), self.contents(origin, cell));
            }
        }
        self.state.extend(changes);
    }

    /// Exchanges the ring's oldest entry for a new one.
    fn turn(&mut self, number: usize, changes: &mut State) {
        let (ring, all) = (&self.rings[number], &self.shifts.layout.lines);
        let (&Line { head, length, .. }, count) = (&all[ring.lines[0]], ring.lines.len() as u32);
        let (ty, [position, filled]) =
            (self.cell_type(head), [Slot::Position(number), Slot::Filled(number)].map(|it| self.state[&it]));
        let access = Access { align: ty.bytes() * count, volatile: false };
        let index = self.resize(position, Type::Int(64));
        let offset = self.with_number(Binary::Shl, index, access.align.ilog2());
        let address = self.emit(Op::Offset(ring.variable, offset), Type::Ptr(Space::Private));
        let values = ring.lines.iter().map(|&line| self.contents(all[line].source, head)).collect();
        let oldest = self.emit(Op::Load { address, count, access }, ty);
        self.emit(Op::Store { address, values, access }, Type::Unit);
        for (element, &line) in (0..).zip(&ring.lines) {
            let otherwise = if count == 1 { oldest } else { self.emit(Op::Element(oldest, element), ty) };
            let then = self.state[&Slot::Filling(line)];
            changes.insert(
                Slot::Cell(all[line].head),
                self.emit(Op::Select { condition: filled, then, otherwise }, ty),
            );
        }
        let [last, zero] = [length - 1, 0].map(|it| self.number(I32, it.into()));
        let goes_on = self.emit(Op::Compare(Compare::Ne, position, last), Type::BOOL);
        let next = self.with_number(Binary::Add, position, 1);
        // The mask changes nothing, and tells hardware how few bits there are.
        let then = self.with_number(Binary::And, next, length.next_power_of_two() - 1);
        changes.insert(
            Slot::Position(number),
            self.emit(Op::Select { condition: goes_on, then, otherwise: zero }, I32),
        );
        changes.insert(
            Slot::Filled(number),
            self.emit(Op::Binary(Binary::And, filled, goes_on, NoWrap::default()), Type::BOOL),
        );
    }

    fn cell_type(&self, (array, _): Place) -> Type {
        Type::Int(self.shifts.cell_bytes[&array] as u8 * 8)
    }

    fn emit(&mut self, op: Op, ty: Type) -> Value {
        let value = self.kernel.add_inst(op, ty, self.at);
        self.insts.push(value);
        value
    }

    fn number(&mut self, ty: Type, bits: u128) -> Value {
        self.kernel.add_inst(Op::Const(bits), ty, Location::default())
    }

    fn with_number(&mut self, op: Binary, a: Value, b: u32) -> Value {
        let ty = self.kernel[a].ty;
        let b = self.number(ty, b.into());
        self.emit(Op::Binary(op, a, b, NoWrap::default()), ty)
    }

    fn resize(&mut self, value: Value, to: Type) -> Value {
        match self.kernel[value].ty.bits() {
            bits if bits == to.bits() => value,
            bits => self.emit(Op::Cast(if bits < to.bits() { Cast::ZExt } else { Cast::Trunc }, value), to),
        }
    }
}

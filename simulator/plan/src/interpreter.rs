//! Runs the plan of a cycle statement by statement. It starts at once, and needs no compiler.

use gatecl_netlist::Op;
use smallvec::{SmallVec, smallvec};

use crate::{Expr, Place, Plan, Statement, Store, Value, storage_bytes};

/// An index in [`Interpreter::words`]. Word 0 is always zero.
type Word = u32;

#[derive(Clone, Copy)]
struct Address {
    offset: u32,
    index: Word,
    stride: u32,
}

/// The commonest statements on words of 64 bits at most are decoded beforehand.
enum Instruction {
    Load { to: Word, from: Address, bytes: u32 },
    Store { to: Address, from: Word, bytes: u32 },
    Narrow { to: Word, op: Box<Op>, width: u8, count: u8, from: [Word; 3], widths: [u8; 3] },
    SkipUnless { guard: Word, to: u32 },
    Evaluate(Value),
    StoreLanes(Box<Store>),
}

pub struct Interpreter {
    plan: Plan,
    code: Vec<Instruction>,
    /// Where each value starts.
    homes: Vec<Word>,
    words: Vec<u64>,
}

impl Interpreter {
    pub fn new(plan: Plan) -> Interpreter {
        let (mut homes, mut words) = (Vec::new(), vec![0]);
        for definition in &plan.values {
            homes.push(words.len() as Word);
            words.extend((0..definition.width.div_ceil(64) as usize).map(|at| match &definition.expr {
                Expr::Op(Op::Const(bits), _) => bits.word(at),
                _ => 0,
            }));
        }
        let mut interpreter = Interpreter { plan, code: Vec::new(), homes, words };
        interpreter.code = interpreter.decode();
        interpreter
    }

    pub fn instructions(&self) -> usize {
        self.code.len()
    }

    fn home(&self, value: Value) -> Word {
        self.homes[value.0 as usize]
    }

    fn address(&self, place: Place) -> Address {
        let index = place.index.map_or(0, |index| self.home(index));
        Address { offset: place.offset as u32, index, stride: place.stride as u32 }
    }

    fn decode(&self) -> Vec<Instruction> {
        let (mut code, mut open) = (Vec::new(), Vec::new());
        for &statement in &self.plan.statements {
            let instruction = match statement {
                Statement::Compute(value) => self.decode_value(value),
                Statement::Store(Store { place, value, lanes: None }) => {
                    let bytes = storage_bytes(self.plan.width(value)) as u32;
                    Instruction::Store { to: self.address(place), from: self.home(value), bytes }
                }
                Statement::Store(store) => Instruction::StoreLanes(store.into()),
                Statement::If { guard, .. } => {
                    open.push(code.len());
                    Instruction::SkipUnless { guard: self.home(guard), to: 0 }
                }
                Statement::End => {
                    let end = code.len() as u32;
                    if let Some(Instruction::SkipUnless { to, .. }) = open.pop().map(|at| &mut code[at]) {
                        *to = end;
                    }
                    continue;
                }
            };
            code.push(instruction);
        }
        code
    }

    fn decode_value(&self, value: Value) -> Instruction {
        let (to, width) = (self.home(value), self.plan.width(value));
        match &self.plan.values[value.0 as usize].expr {
            &Expr::Load(place) => {
                Instruction::Load { to, from: self.address(place), bytes: storage_bytes(width) as u32 }
            }
            Expr::Op(op, operands)
                if width <= 64
                    && operands.len() <= 3
                    && operands.iter().all(|&it| self.plan.width(it) <= 64) =>
            {
                let from = [0, 1, 2].map(|at| operands.get(at).map_or(0, |&it| self.home(it)));
                let widths = [0, 1, 2].map(|at| operands.get(at).map_or(0, |&it| self.plan.width(it) as u8));
                let (width, count) = (width as u8, operands.len() as u8);
                Instruction::Narrow { to, op: op.clone().into(), width, count, from, widths }
            }
            Expr::Op(..) => Instruction::Evaluate(value),
        }
    }

    fn resolve(&self, address: Address) -> usize {
        address.offset as usize + self.words[address.index as usize] as usize * address.stride as usize
    }

    pub fn step(&mut self, state: &mut [u8]) {
        let mut next = 0;
        while let Some(instruction) = self.code.get(next) {
            next += 1;
            match *instruction {
                Instruction::Narrow { to, ref op, width, count, from, widths } => {
                    let operands = [0, 1, 2].map(|at| (self.words[from[at] as usize], widths[at].into()));
                    self.words[to as usize] = op.evaluate_narrow(width.into(), &operands[..count.into()]);
                }
                Instruction::Load { to, from, bytes } => {
                    let from = &state[self.resolve(from)..];
                    load(&mut self.words[to as usize..], from, bytes as usize);
                }
                Instruction::Store { to, from, bytes } => {
                    let to = &mut state[self.resolve(to)..];
                    store(to, bytemuck::cast_slice(&self.words[from as usize..]), bytes);
                }
                Instruction::SkipUnless { guard, to } if self.words[guard as usize] == 0 => {
                    next = to as usize
                }
                Instruction::SkipUnless { .. } => {}
                Instruction::Evaluate(value) => self.evaluate(value),
                Instruction::StoreLanes(ref lanes) => self.store_lanes(lanes, state),
            }
        }
    }

    fn operand(&self, value: Value) -> gatecl_netlist::Value<'_> {
        let width = self.plan.width(value);
        let words = &self.words[self.home(value) as usize..][..width.div_ceil(64) as usize];
        gatecl_netlist::Value { words, width }
    }

    fn evaluate(&mut self, value: Value) {
        let definition = &self.plan.values[value.0 as usize];
        let Expr::Op(op, operands) = &definition.expr else { return };
        let mut result: SmallVec<[u64; 16]> = smallvec![0; definition.width.div_ceil(64) as usize];
        let operands: SmallVec<[_; 8]> = operands.iter().map(|&it| self.operand(it)).collect();
        op.evaluate(definition.width, &operands, &mut result);
        drop(operands);
        let home = self.home(value) as usize;
        self.words[home..][..result.len()].copy_from_slice(&result);
    }

    fn store_lanes(&self, store: &Store, state: &mut [u8]) {
        let Some(lanes) = store.lanes.map(|it| self.operand(it)) else { return };
        let value = self.operand(store.value);
        let (from, lane_bits) =
            (bytemuck::cast_slice::<_, u8>(value.words), (value.width / lanes.width) as usize);
        let to = &mut state[self.resolve(self.address(store.place))..];
        for lane in (0..lanes.width as usize).filter(|lane| lanes.words[lane / 64] >> (lane % 64) & 1 != 0) {
            let (mut bit, end) = (lane * lane_bits, (lane + 1) * lane_bits);
            while bit < end {
                let count = (8 - bit % 8).min(end - bit);
                let mask = u8::MAX >> (8 - count) << (bit % 8);
                to[bit / 8] = to[bit / 8] & !mask | from[bit / 8] & mask;
                bit += count;
            }
        }
    }
}

#[inline(always)]
fn load(to: &mut [u64], from: &[u8], bytes: usize) {
    match from.first_chunk() {
        Some(&word) if bytes <= 8 => to[0] = u64::from_le_bytes(word) & u64::MAX >> (64 - 8 * bytes),
        _ => bytemuck::cast_slice_mut(to)[..bytes].copy_from_slice(&from[..bytes]),
    }
}

#[inline(always)]
fn store(to: &mut [u8], from: &[u8], bytes: u32) {
    match bytes {
        1 => to[..1].copy_from_slice(&from[..1]),
        2 => to[..2].copy_from_slice(&from[..2]),
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to[..bytes as usize].copy_from_slice(&from[..bytes as usize]),
    }
}

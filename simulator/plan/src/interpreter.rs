//! Runs the plan of a cycle statement by statement. It starts at once, and needs no compiler.

use gatecl_netlist::{Op, Value as Operand, mask};
use smallvec::SmallVec;

use crate::{Expr, Mode, Place, Plan, Statement, Store, Value, lane_bits, storage_bytes};

/// An index in [`Interpreter::words`].
type Word = u32;
const ZERO: Word = 0;
const ONE: Word = 1;
const ALL: Word = 2;

#[derive(Clone, Copy)]
struct Address {
    offset: u32,
    index: Word,
    stride: u32,
}

/// The commonest statements on words of 64 bits at most are decoded beforehand.
enum Instruction {
    Load {
        to: Word,
        offset: u32,
        mask: u64,
    },
    LoadIndexed {
        to: Word,
        from: Address,
        bytes: u32,
    },
    /// `(a & b) ^ c`, which is also a negation.
    AndXor {
        to: Word,
        from: [Word; 3],
    },
    Or {
        to: Word,
        from: [Word; 2],
    },
    Eq {
        to: Word,
        from: [Word; 2],
    },
    Ult {
        to: Word,
        from: [Word; 2],
    },
    Add {
        to: Word,
        from: [Word; 2],
        mask: u64,
    },
    Sub {
        to: Word,
        from: [Word; 2],
        mask: u64,
    },
    Mux {
        to: Word,
        from: [Word; 3],
    },
    Slice {
        to: Word,
        from: Word,
        low: u32,
        mask: u64,
    },
    Narrow {
        to: Word,
        op: Box<Op>,
        width: u8,
        count: u8,
        from: [Word; 3],
        widths: [u8; 3],
    },
    Evaluate(Value),
    Store {
        to: Address,
        from: Word,
        bytes: u32,
    },
    Count {
        offset: u32,
        by: Word,
        bytes: u32,
        mask: u64,
    },
    StoreLanes {
        to: Address,
        value: Value,
        lanes: Value,
    },
    SkipUnless {
        guard: Word,
        to: u32,
    },
    Leave,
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
        let (mut homes, mut words) = (Vec::new(), vec![0, 1, u64::MAX]);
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
        let index = place.index.map_or(ZERO, |index| self.home(index));
        Address { offset: place.offset as u32, index, stride: place.stride as u32 }
    }

    fn decode(&self) -> Vec<Instruction> {
        let (mut code, mut open) = (Vec::new(), Vec::new());
        for &statement in &self.plan.statements {
            let instruction = match statement {
                Statement::Compute(value) => self.decode_value(value),
                Statement::Store(Store { place, value, mode }) => {
                    let (to, from, width) = (self.address(place), self.home(value), self.plan.width(value));
                    let bytes = storage_bytes(width) as u32;
                    match mode {
                        Mode::Whole => Instruction::Store { to, from, bytes },
                        Mode::Lanes(lanes) => Instruction::StoreLanes { to, value, lanes },
                        Mode::Add => {
                            Instruction::Count { offset: to.offset, by: from, bytes, mask: mask(width) }
                        }
                    }
                }
                Statement::If { guard, .. } => {
                    open.push(code.len());
                    Instruction::SkipUnless { guard: self.home(guard), to: 0 }
                }
                Statement::Leave => Instruction::Leave,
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
        let is_narrow = |it: &Value| self.plan.width(*it) <= 64;
        let (op, operands) = match &self.plan.values[value.0 as usize].expr {
            &Expr::Load(Place { offset, index: None, .. }) if width <= 64 => {
                return Instruction::Load { to, offset: offset as u32, mask: mask(width) };
            }
            &Expr::Load(place) => {
                return Instruction::LoadIndexed {
                    to,
                    from: self.address(place),
                    bytes: storage_bytes(width) as u32,
                };
            }
            Expr::Op(op, it) if width <= 64 && it.len() <= 3 && it.iter().all(is_narrow) => (op, it),
            _ => return Instruction::Evaluate(value),
        };
        let from @ [a, b, _] = [0, 1, 2].map(|at| operands.get(at).map_or(ZERO, |&it| self.home(it)));
        let mask = mask(width);
        match *op {
            Op::And => Instruction::AndXor { to, from },
            Op::Xor => Instruction::AndXor { to, from: [a, ALL, b] },
            Op::Not if width == 1 => Instruction::AndXor { to, from: [a, ALL, ONE] },
            Op::Or => Instruction::Or { to, from: [a, b] },
            Op::Eq => Instruction::Eq { to, from: [a, b] },
            Op::Ult => Instruction::Ult { to, from: [a, b] },
            Op::Add => Instruction::Add { to, from: [a, b], mask },
            Op::Sub => Instruction::Sub { to, from: [a, b], mask },
            Op::Mux => Instruction::Mux { to, from },
            Op::Slice { low } => Instruction::Slice { to, from: a, low, mask },
            Op::ZExt => Instruction::Slice { to, from: a, low: 0, mask },
            _ => {
                let widths = [0, 1, 2].map(|at| operands.get(at).map_or(0, |&it| self.plan.width(it) as u8));
                let (width, count) = (width as u8, operands.len() as u8);
                Instruction::Narrow { to, op: op.clone().into(), width, count, from, widths }
            }
        }
    }

    pub fn step(&mut self, state: &mut [u8]) {
        let Interpreter { plan, code, homes, words } = self;
        let (words, mut next) = (&mut words[..], 0);
        while let Some(instruction) = code.get(next) {
            next += 1;
            let at = |word: Word| words[word as usize];
            let resolve = |it: Address| it.offset as usize + at(it.index) as usize * it.stride as usize;
            let (to, result) = match *instruction {
                Instruction::Load { to, offset, mask } => (to, word_at(state, offset as usize) & mask),
                Instruction::AndXor { to, from: [a, b, c] } => (to, at(a) & at(b) ^ at(c)),
                Instruction::Or { to, from: [a, b] } => (to, at(a) | at(b)),
                Instruction::Eq { to, from: [a, b] } => (to, (at(a) == at(b)).into()),
                Instruction::Ult { to, from: [a, b] } => (to, (at(a) < at(b)).into()),
                Instruction::Add { to, from: [a, b], mask } => (to, at(a).wrapping_add(at(b)) & mask),
                Instruction::Sub { to, from: [a, b], mask } => (to, at(a).wrapping_sub(at(b)) & mask),
                Instruction::Mux { to, from: [select, a, b] } => {
                    (to, at(if at(select) != 0 { a } else { b }))
                }
                Instruction::Slice { to, from, low, mask } => (to, at(from) >> low & mask),
                Instruction::Narrow { to, ref op, width, count, from, widths } => {
                    let operand = |index: usize| (at(from[index]), widths[index].into());
                    (
                        to,
                        op.evaluate_narrow(
                            width.into(),
                            &[operand(0), operand(1), operand(2)][..count.into()],
                        ),
                    )
                }
                Instruction::LoadIndexed { to, from, bytes: bytes @ ..=8 } => {
                    (to, word_at(state, resolve(from)) & mask(8 * bytes))
                }
                Instruction::LoadIndexed { to, from, bytes } => {
                    let from = &state[resolve(from)..];
                    copy(bytemuck::cast_slice_mut(&mut words[to as usize..]), from, bytes);
                    continue;
                }
                Instruction::Store { to, from, bytes } => {
                    copy(&mut state[resolve(to)..], bytemuck::cast_slice(&words[from as usize..]), bytes);
                    continue;
                }
                Instruction::Count { offset, by, bytes, mask } => {
                    let count = word_at(state, offset as usize).wrapping_add(at(by)) & mask;
                    copy(&mut state[offset as usize..], &count.to_le_bytes(), bytes);
                    continue;
                }
                Instruction::StoreLanes { to, value, lanes } => {
                    let [value, lanes] = [value, lanes].map(|it| operand(plan, homes, words, it));
                    store_lanes(&mut state[resolve(to)..], value, lanes);
                    continue;
                }
                Instruction::Evaluate(value) => {
                    evaluate(plan, homes, words, value);
                    continue;
                }
                Instruction::Leave => return,
                Instruction::SkipUnless { guard, to } => {
                    if at(guard) == 0 {
                        next = to as usize;
                    }
                    continue;
                }
            };
            words[to as usize] = result;
        }
    }
}

fn operand<'a>(plan: &Plan, homes: &[Word], words: &'a [u64], value: Value) -> Operand<'a> {
    let width = plan.width(value);
    Operand { words: &words[homes[value.0 as usize] as usize..][..width.div_ceil(64) as usize], width }
}

#[inline(never)]
fn evaluate(plan: &Plan, homes: &[Word], words: &mut [u64], value: Value) {
    let definition = &plan.values[value.0 as usize];
    let (earlier, rest) = words.split_at_mut(homes[value.0 as usize] as usize);
    let operands: SmallVec<[_; 8]> =
        definition.operands().iter().map(|&it| operand(plan, homes, earlier, it)).collect();
    let result = &mut rest[..definition.width.div_ceil(64) as usize];
    match &definition.expr {
        Expr::Op(op, _) => op.evaluate(definition.width, &operands, result),
        Expr::Lanes(lanewise, _) => {
            result.fill(0);
            let mut lanes: SmallVec<[_; 3]> = lanewise.operands.iter().map(|&width| (0, width)).collect();
            for at in 0..lanewise.count {
                lanes
                    .iter_mut()
                    .zip(&operands)
                    .for_each(|(it, vector)| it.0 = lane(vector, at, lane_bits(it.1)));
                let low = at * lane_bits(lanewise.width);
                result[low as usize / 64] |=
                    lanewise.op.evaluate_narrow(lanewise.width, &lanes) << (low % 64);
            }
        }
        Expr::Mask(_) => result[0] = (0..definition.width).map(|at| lane(&operands[0], at, 8) << at).sum(),
        Expr::Load(_) => unreachable!("a load is decoded"),
    }
}

fn lane(vector: &Operand, at: u32, bits: u32) -> u64 {
    vector.words[(at * bits / 64) as usize] >> (at * bits % 64) & mask(bits)
}

#[inline(never)]
fn store_lanes(to: &mut [u8], value: Operand, lanes: Operand) {
    let (from, lane_bits) =
        (bytemuck::cast_slice::<_, u8>(value.words), (value.width / lanes.width) as usize);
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

#[inline(always)]
fn word_at(state: &[u8], offset: usize) -> u64 {
    bytemuck::pod_read_unaligned(&state[offset..offset + 8])
}

#[inline(always)]
fn copy(to: &mut [u8], from: &[u8], bytes: u32) {
    fn exactly<const BYTES: usize>(to: &mut [u8], from: &[u8]) {
        *to.first_chunk_mut::<BYTES>().expect("a place holds its value") =
            *from.first_chunk().expect("so does a word");
    }
    match bytes {
        1 => exactly::<1>(to, from),
        2 => exactly::<2>(to, from),
        4 => exactly::<4>(to, from),
        8 => exactly::<8>(to, from),
        _ => to[..bytes as usize].copy_from_slice(&from[..bytes as usize]),
    }
}

//! Clocks many copies of a lowered design at once, gate by gate. It shares nothing with `Op::evaluate`.

use std::array::from_fn;

use gatecl_netlist::{Driver, Net, Netlist, Op};

const WORDS: usize = 8;
pub const COPIES: usize = 64 * WORDS;

/// One bit of a net, in every copy.
type Plane = [u64; WORDS];
const ZERO: Plane = [0; WORDS];
const ONE: Plane = [!0; WORDS];

pub struct Gates<'a> {
    netlist: &'a Netlist,
    nets: Vec<Vec<Plane>>,
    next: Vec<Vec<Plane>>,
}

/// Gives the sum, and leaves the carry.
fn full_add(a: Plane, b: Plane, carry: &mut Plane) -> Plane {
    let sum = from_fn(|at| a[at] ^ b[at] ^ carry[at]);
    *carry = from_fn(|at| a[at] & b[at] | carry[at] & (a[at] ^ b[at]));
    sum
}

fn not(plane: Plane) -> Plane {
    plane.map(|word| !word)
}

fn both(a: Plane, b: Plane, gate: impl Fn(u64, u64) -> u64) -> Plane {
    from_fn(|at| gate(a[at], b[at]))
}

fn transpose(square: &mut [u64; 64]) {
    for size in [32, 16, 8, 4, 2, 1] {
        let low_halves = u64::MAX / ((1 << size) + 1);
        for first in (0..64).step_by(2 * size) {
            for row in first..first + size {
                let differing = (square[row] >> size ^ square[row + size]) & low_halves;
                square[row] ^= differing << size;
                square[row + size] ^= differing;
            }
        }
    }
}

fn compute(op: &Op, operands: &[&[Plane]], result: &mut [Plane]) {
    let [a, b, c] = from_fn(|index| operands.get(index).copied().unwrap_or_default());
    let extended = |word: &[Plane], bit: usize, signed| match word.get(bit) {
        Some(&plane) => plane,
        None if signed => word[word.len() - 1],
        None => ZERO,
    };
    let mut carry = if *op == Op::Add { ZERO } else { ONE };
    macro_rules! fill {
        ($bit:ident => $plane:expr) => {
            result.iter_mut().enumerate().for_each(|($bit, slot)| *slot = $plane)
        };
    }
    match *op {
        Op::Const(ref bits) => fill!(bit => if bits.bit(bit as u32) { ONE } else { ZERO }),
        Op::Not => fill!(bit => not(a[bit])),
        Op::And => fill!(bit => both(a[bit], b[bit], |a, b| a & b)),
        Op::Or => fill!(bit => both(a[bit], b[bit], |a, b| a | b)),
        Op::Xor => fill!(bit => both(a[bit], b[bit], |a, b| a ^ b)),
        Op::Add => fill!(bit => full_add(a[bit], b[bit], &mut carry)),
        Op::Sub => fill!(bit => full_add(a[bit], not(b[bit]), &mut carry)),
        Op::Mux => fill!(bit => from_fn(|at| a[0][at] & b[bit][at] | !a[0][at] & c[bit][at])),
        Op::Slice { low } => fill!(bit => a[low as usize + bit]),
        Op::Replicate => fill!(bit => a[bit % a.len()]),
        Op::ZExt | Op::SExt => fill!(bit => extended(a, bit, *op == Op::SExt)),
        Op::Concat => {
            result.iter_mut().zip(operands.iter().copied().flatten()).for_each(|(to, from)| *to = *from)
        }
        Op::Eq => {
            result[0] = a.iter().zip(b).fold(ONE, |same, (a, b)| from_fn(|at| same[at] & !(a[at] ^ b[at])))
        }
        Op::Ult | Op::Slt => {
            for bit in 0..a.len() {
                let (a, b) = if *op == Op::Slt && bit + 1 == a.len() { (b, a) } else { (a, b) };
                full_add(a[bit], not(b[bit]), &mut carry);
            }
            result[0] = not(carry);
        }
        Op::Mul { signed } => {
            result.fill(ZERO);
            for row in 0..if signed { result.len() } else { b.len().min(result.len()) } {
                carry = ZERO;
                for (bit, slot) in result[row..].iter_mut().enumerate() {
                    let term = both(extended(a, bit, signed), extended(b, row, signed), |a, b| a & b);
                    *slot = full_add(*slot, term, &mut carry);
                }
            }
        }
        _ => panic!("a body holds {op:?}"),
    }
}

impl<'a> Gates<'a> {
    pub fn new(netlist: &'a Netlist) -> Self {
        let planes = |width: u32| vec![ZERO; width as usize];
        let nets = netlist.nets.iter().map(|node| planes(node.width)).collect();
        Gates {
            netlist,
            nets,
            next: netlist.registers.iter().map(|it| planes(netlist.width(it.value))).collect(),
        }
    }

    pub fn set(&mut self, net: Net, value: impl Fn(usize) -> u64) {
        for word in 0..WORDS {
            let mut square = from_fn(|copy| value(word * 64 + copy));
            transpose(&mut square);
            self.nets[net.index()].iter_mut().zip(square).for_each(|(plane, bits)| plane[word] = bits);
        }
    }

    pub fn get(&self, net: Net) -> impl Iterator<Item = u64> {
        (0..WORDS).flat_map(move |word| {
            let mut square = from_fn(|bit| self.nets[net.index()].get(bit).map_or(0, |plane| plane[word]));
            transpose(&mut square);
            square
        })
    }

    pub fn settle(&mut self) {
        for (index, node) in self.netlist.nets.iter().enumerate() {
            if let Driver::Op(op, operands) = &node.driver {
                let (before, rest) = self.nets.split_at_mut(index);
                let operands: smallvec::SmallVec<[_; 4]> =
                    operands.iter().map(|it| &before[it.index()][..]).collect();
                compute(op, &operands, &mut rest[0]);
            }
        }
    }

    /// The registers of a body have neither enable nor reset.
    pub fn clock(&mut self) {
        for (register, next) in self.netlist.registers.iter().zip(&mut self.next) {
            next.copy_from_slice(&self.nets[register.next.index()]);
        }
        for (register, next) in self.netlist.registers.iter().zip(&mut self.next) {
            std::mem::swap(next, &mut self.nets[register.value.index()]);
        }
    }
}

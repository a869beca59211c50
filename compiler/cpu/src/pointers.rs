//! What pointers point into, and addresses as sums.

use gatecl_ir::{Binary, Cast, Kernel, Op, Space, Type, Value};

/// The argument or variable that a pointer was derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Param(u32),
    Variable(u32),
}

pub struct Pointers {
    roots: Vec<Option<Root>>,
    /// The element size of each private variable that is only ever accessed in whole, aligned
    /// elements. The lanes' copies of such a variable lie interleaved, element by element.
    interleaved: Vec<Option<u32>>,
}

impl Pointers {
    pub fn new(kernel: &Kernel) -> Pointers {
        let mut this = Pointers { roots: find_roots(kernel), interleaved: Vec::new() };
        // Zero stands for no access yet.
        let mut sizes: Vec<_> =
            kernel.variables.iter().map(|it| (it.space == Space::Private).then_some(0)).collect();
        for &user in kernel.blocks.iter().flat_map(|block| &block.insts) {
            let inst = &kernel[user];
            for (position, operand) in inst.op.operands().into_iter().enumerate() {
                let Some(root @ Root::Variable(index)) = this.root(operand) else { continue };
                let (element, align) = match &inst.op {
                    Op::Load { access, .. } => (inst.ty.bytes(), access.align),
                    Op::Store { values, access, .. } if position == 0 => {
                        (kernel[values[0]].ty.bytes(), access.align)
                    }
                    Op::Compare(..) => continue,
                    _ if this.root(user) == Some(root) => continue,
                    _ => (u32::MAX, 0),
                };
                let size = &mut sizes[index as usize];
                *size = size
                    .filter(|&size| align >= element && (size == 0 || size == element))
                    .and(Some(element));
            }
        }
        this.interleaved = sizes.into_iter().map(|size| size.filter(|&size| size > 0)).collect();
        this
    }

    pub fn root(&self, pointer: Value) -> Option<Root> {
        self.roots[pointer.0 as usize]
    }

    pub fn is_interleaved(&self, pointer: Value) -> bool {
        matches!(self.root(pointer), Some(Root::Variable(index)) if self.interleaved[index as usize].is_some())
    }
}

fn find_roots(kernel: &Kernel) -> Vec<Option<Root>> {
    // The outer `None` is for pointers that nothing is known of yet, and for null.
    let mut roots: Vec<Option<Option<Root>>> = vec![None; kernel.insts.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in kernel.values().filter(|&value| matches!(kernel[value].ty, Type::Ptr(_))) {
            let op = &kernel[value].op;
            let root = match *op {
                Op::Const(0) | Op::Undefined => None,
                Op::Param(index) => Some(Some(Root::Param(index))),
                Op::Variable(index) => Some(Some(Root::Variable(index))),
                Op::Offset(base, _) if kernel[base].op.is_leaf() => roots[base.0 as usize].or(Some(None)),
                Op::Offset(base, _) => roots[base.0 as usize],
                Op::Phi(_) | Op::Select { .. } => (op.operands().iter())
                    .filter_map(|operand| roots[operand.0 as usize])
                    .reduce(|a, b| a.filter(|_| a == b)),
                _ => Some(None),
            };
            changed |= std::mem::replace(&mut roots[value.0 as usize], root) != root;
        }
    }
    roots.into_iter().map(Option::flatten).collect()
}

/// The low 32 bits of a number or an address, as a constant plus multiples of values.
/// A value narrower than that counts as the cast that widens it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub terms: Vec<(Value, u32)>,
    pub constant: u32,
}

impl Sum {
    pub fn of(kernel: &Kernel, value: Value) -> Sum {
        let mut sum = Sum::default();
        sum.add(kernel, value, 1, &mut 48);
        sum.terms.retain(|term| term.1 != 0);
        sum.terms.sort();
        sum
    }

    /// `budget` bounds the walk, which would be exponential in shared operands.
    fn add(&mut self, kernel: &Kernel, value: Value, times: u32, budget: &mut u32) {
        let small = |value| kernel.constant(value).filter(|&by| by < 32).map(|by| by as u32);
        let low = |value| kernel.constant(value).map(|bits| bits as u32);
        *budget = budget.saturating_sub(1);
        let parts = match kernel[value].op {
            Op::Const(bits) => {
                return self.constant = self.constant.wrapping_add(times.wrapping_mul(bits as u32));
            }
            _ if *budget == 0 => None,
            Op::Offset(a, b) | Op::Binary(Binary::Add, a, b, _) => Some([(a, 1), (b, 1)]),
            Op::Binary(Binary::Sub, a, b, _) => Some([(a, 1), (b, u32::MAX)]),
            Op::Binary(Binary::Mul, a, b, _) => low(b).map(|by| [(a, by), (a, 0)]),
            Op::Binary(Binary::Shl, a, b, _) => small(b).map(|by| [(a, 1 << by), (a, 0)]),
            Op::Binary(Binary::And, a, b, _) if low(b) == Some(u32::MAX) => Some([(a, 1), (a, 0)]),
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt, a) if kernel[a].ty.bits() >= 32 => {
                Some([(a, 1), (a, 0)])
            }
            _ => None,
        };
        let Some(parts) = parts else {
            return match self.terms.iter_mut().find(|term| term.0 == value) {
                Some(term) => term.1 = term.1.wrapping_add(times),
                None => self.terms.push((value, times)),
            };
        };
        for (part, factor) in parts.into_iter().filter(|part| part.1 != 0) {
            self.add(kernel, part, times.wrapping_mul(factor), budget);
        }
    }
}

//! What pointers point into.

use gatecl_ir::{Kernel, Op, Space, Type, Value};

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

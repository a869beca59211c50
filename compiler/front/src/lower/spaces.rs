//! Gives each pointer the address space of what it points into, whatever LLVM called it. That
//! settles generic pointers, and pointers to arguments that are passed by value.

use gatecl_ir::{BlockId, Cast, Kernel, Op, Space, Type, Value};

pub fn infer(kernel: &mut Kernel) {
    let is_pointer = |kernel: &Kernel, value: Value| matches!(kernel[value].ty, Type::Ptr(_));
    let is_derived = |op: &Op| matches!(op, Op::Offset(..) | Op::Phi(_) | Op::Select { .. });
    let derived: Vec<Value> =
        kernel.values().filter(|&it| is_pointer(kernel, it) && is_derived(&kernel[it].op)).collect();
    let mut found: Vec<Found> = kernel.values().map(|value| Found::at_first(kernel, value)).collect();
    derived.iter().for_each(|value| found[value.0 as usize] = Found::Nothing);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &value in &derived {
            let operands = kernel[value].op.operands();
            let joined =
                operands.iter().fold(Found::Nothing, |all, operand| all.join(found[operand.0 as usize]));
            changed |= std::mem::replace(&mut found[value.0 as usize], joined) != joined;
        }
    }
    for &value in &derived {
        if let Found::One(space) = found[value.0 as usize] {
            kernel[value].ty = Type::Ptr(space);
        }
    }
    let mut on_edges = Vec::new();
    for block in kernel.block_ids() {
        for value in std::mem::take(&mut kernel[block].insts) {
            let mut op = kernel[value].op.clone();
            let wanted = match op {
                Op::Compare(_, a, b) => kernel[if found[a.0 as usize] == Found::Nothing { b } else { a }].ty,
                _ if is_derived(&op) => kernel[value].ty,
                _ => Type::Unit,
            };
            match &mut op {
                _ if !matches!(wanted, Type::Ptr(_)) => {}
                Op::Phi(incoming) => {
                    for (from, operand) in incoming {
                        *operand = convert(kernel, *operand, wanted, |cast| on_edges.push((*from, cast)));
                    }
                }
                op => {
                    let mut casts = Vec::new();
                    op.map_operands(|operand| convert(kernel, operand, wanted, |cast| casts.push(cast)));
                    kernel[block].insts.extend(casts);
                }
            }
            kernel[value].op = op;
            kernel[block].insts.push(value);
        }
    }
    on_edges.into_iter().for_each(|(block, cast): (BlockId, Value)| kernel[block].insts.push(cast));
}

/// A pointer as one of the type `to`; any other value as it is.
fn convert(kernel: &mut Kernel, value: Value, to: Type, place: impl FnOnce(Value)) -> Value {
    let inst = kernel[value].clone();
    match inst.op {
        _ if inst.ty == to || !matches!(inst.ty, Type::Ptr(_)) => value,
        Op::Const(_) | Op::Undefined => kernel.add_inst(inst.op, to, inst.at),
        _ => {
            let cast = kernel.add_inst(Op::Cast(Cast::Bits, value), to, inst.at);
            place(cast);
            cast
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    One(Space),
    Several,
}

impl Found {
    fn at_first(kernel: &Kernel, value: Value) -> Found {
        match (&kernel[value].op, kernel[value].ty) {
            (Op::Const(_) | Op::Undefined, _) => Found::Nothing,
            (_, Type::Ptr(space)) => Found::One(space),
            _ => Found::Nothing,
        }
    }

    fn join(self, other: Found) -> Found {
        match (self, other) {
            (Found::Nothing, only) | (only, Found::Nothing) => only,
            _ if self == other => self,
            _ => Found::Several,
        }
    }
}

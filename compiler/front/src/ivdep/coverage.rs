//! Which of a loop's accesses a promise is about.

use gatecl_llvm::{Opcode, TypeKind, Val, ValueKind};
use rustc_hash::FxHashSet;

use super::marks::{Direction, Tag};

/// The metadata that says in which function a variable is declared, and as which.
const DECLARED: &str = "gatecl.declared";
/// Private memory, and what may be private.
const PRIVATE_SPACES: [u32; 2] = [0, 4];
/// How far two addresses are compared.
const DEEPEST: u32 = 8;

pub fn variables(function: Val) -> impl Iterator<Item = Val> {
    let entry = function.entry().into_iter().flat_map(|entry| entry.insts());
    entry.filter(|inst| inst.opcode() == Opcode::LLVMAlloca)
}

/// Inlining will mix them with those of other functions.
pub fn number_variables(function: Val) {
    for (index, variable) in variables(function).enumerate() {
        variable.add_to_list(DECLARED, &format!("{index} {}", function.name()));
    }
}

pub enum Arrays {
    /// All but those that each iteration declares anew, which share their memory and nothing else.
    /// The function's first `variables` are declared outside.
    DeclaredBefore { function: Val, variables: usize },
    /// What a name in `array()` is or may point into.
    Named { pointer: Val, element_bytes: u64 },
}

impl Arrays {
    /// `start` is an address that has been cast to an integer.
    pub fn named(start: Val, element_bytes: u64) -> Option<Arrays> {
        let pointer = (opcode(start)? == Opcode::LLVMPtrToInt).then(|| start.operand(0))?;
        Some(Arrays::Named { pointer, element_bytes })
    }

    pub fn tag_if_covered(&self, inst: Val, tag: Tag) {
        let callee = inst.as_call().map(|call| call.callee().name()).unwrap_or_default();
        let addresses: &[(Direction, u32)] = match inst.opcode() {
            Opcode::LLVMLoad => &[(Direction::Read, 0)],
            Opcode::LLVMStore => &[(Direction::Write, 1)],
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => &[(Direction::Write, 0)],
            _ if callee.starts_with("llvm.memset") => &[(Direction::Write, 0)],
            _ if callee.starts_with("llvm.mem") => &[(Direction::Write, 0), (Direction::Read, 1)],
            _ => &[],
        };
        for &(direction, operand) in addresses {
            if self.cover(inst, inst.operand(operand)) {
                tag.add(inst, direction);
            }
        }
    }

    fn cover(&self, access: Val, address: Val) -> bool {
        match *self {
            Arrays::DeclaredBefore { function, variables } => {
                origins(address, |_| false).into_iter().all(|it| outlives(it, function, variables))
            }
            Arrays::Named { pointer, element_bytes } => {
                let layout = access.block().function().layout();
                // A step into a larger struct picks a member, which is an array of its own.
                let picks_member = |step: Val| {
                    let mut types = std::iter::successors(Some(step.indexed_type()), |ty| {
                        (ty.kind() == TypeKind::LLVMArrayTypeKind).then(|| ty.member(0))
                    });
                    // Folded into a constant, an address only counts bytes.
                    let is_folded = step.as_inst().is_none() && layout.size(step.indexed_type()) == 1;
                    is_folded || types.any(|ty| ty.is_struct() && layout.size(ty) > element_bytes)
                };
                let named = origins(pointer, picks_member);
                let is_named = |array| named.iter().any(|&it| is_same(it, array, DEEPEST));
                // A longer copy from a struct's first member may take in the others.
                let fits = |copy: Val| copy.operand(2).as_number().is_some_and(|it| it <= element_bytes);
                access.as_call().is_none_or(fits) && origins(address, picks_member).into_iter().all(is_named)
            }
        }
    }
}

/// Of an instruction or a constant expression.
fn opcode(value: Val) -> Option<Opcode> {
    (value.as_inst().is_some() || value.kind() == ValueKind::LLVMConstantExprValueKind)
        .then(|| value.opcode())
}

/// All that a pointer may be an offset from, going back no further than a step that `stops`.
fn origins(pointer: Val, stops: impl Fn(Val) -> bool) -> Vec<Val> {
    let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![pointer]);
    while let Some(value) = pending.pop() {
        match opcode(value) {
            _ if !seen.insert(value) || value.is_undefined() => {}
            Some(Opcode::LLVMGetElementPtr) if !stops(value) => pending.push(value.operand(0)),
            Some(Opcode::LLVMAddrSpaceCast | Opcode::LLVMBitCast) => pending.push(value.operand(0)),
            Some(Opcode::LLVMPHI) => pending.extend(value.operands()),
            Some(Opcode::LLVMSelect) => pending.extend(value.operands().skip(1)),
            _ => found.push(value),
        }
    }
    found
}

fn outlives(origin: Val, function: Val, variables: usize) -> bool {
    if opcode(origin) == Some(Opcode::LLVMAlloca) {
        let is_earlier = |note: String| {
            note.split_once(' ').is_some_and(|(index, owner)| {
                owner == function.name() && index.parse().is_ok_and(|index: usize| index < variables)
            })
        };
        return origin.list(DECLARED).any(is_earlier);
    }
    origin.as_inst().is_none() || !PRIVATE_SPACES.contains(&origin.ty().address_space())
}

/// Whether the two are written alike, as `s->rows[2].a` is before the loop and in it.
fn is_same(a: Val, b: Val, depth: u32) -> bool {
    use Opcode::*;
    let are_alike = match (opcode(a), opcode(b)) {
        (Some(LLVMGetElementPtr), Some(LLVMGetElementPtr)) => a.indexed_type() == b.indexed_type(),
        (
            Some(own @ (LLVMLoad | LLVMSExt | LLVMZExt | LLVMAddrSpaceCast | LLVMAdd | LLVMSub)),
            Some(other),
        ) => own == other && a.ty() == b.ty(),
        _ => false,
    };
    a == b
        || are_alike
            && depth > 0
            && a.operands().count() == b.operands().count()
            && a.operands().zip(b.operands()).all(|(a, b)| is_same(a, b, depth - 1))
}

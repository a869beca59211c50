//! The source's types, as debug information describes them.

use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMMetadataKind as Kind;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::*;

use super::{FromLlvm, Val, text};

/// A type's first operands are its file, its scope and its name.
const PLACE_OPERANDS: usize = 3;

/// A `DIType`, which a struct's member is too.
#[derive(Clone, Copy)]
pub struct DebugType(Val);

/// With `None` for each that is null or a constant.
fn operands(node: Val) -> impl Iterator<Item = Option<Val>> {
    (0..ffi!(LLVMGetNumOperands(node.0)) as u32).map(move |index| {
        let operand = Option::<Val>::from_llvm(ffi!(LLVMGetOperand(node.0, index)))?;
        Option::<Val>::from_llvm(ffi!(LLVMIsAMDNode(operand.0)))
    })
}

fn kind(node: Val) -> Kind {
    ffi!(LLVMGetMetadataKind(LLVMValueAsMetadata(node.0)))
}

fn items_of_first_list(node: Val) -> Vec<Option<Val>> {
    let list = operands(node).flatten().find(|&it| matches!(kind(it), Kind::LLVMMDTupleMetadataKind));
    list.map_or(Vec::new(), |list| operands(list).collect())
}

impl DebugType {
    fn new(node: Val) -> Option<DebugType> {
        let is_type = matches!(
            kind(node),
            Kind::LLVMDIBasicTypeMetadataKind
                | Kind::LLVMDIDerivedTypeMetadataKind
                | Kind::LLVMDICompositeTypeMetadataKind
        );
        is_type.then_some(DebugType(node))
    }

    /// Empty for a function that has only lines, or nothing.
    pub fn of_params(function: Val) -> Vec<Option<DebugType>> {
        let is_signature = |it: &Val| {
            !ffi!(LLVMIsAMDNode(it.0)).is_null()
                && matches!(kind(*it), Kind::LLVMDISubroutineTypeMetadataKind)
        };
        let signature = function.metadata("dbg").into_iter().find(is_signature);
        let result_and_params = signature.map_or(Vec::new(), items_of_first_list);
        result_and_params.into_iter().skip(1).map(|it| DebugType::new(it?)).collect()
    }

    pub fn of_global(global: Val) -> Option<DebugType> {
        let variable = global.metadata("dbg").into_iter().next()?;
        operands(variable).flatten().find_map(DebugType::new)
    }

    fn raw(self) -> LLVMMetadataRef {
        ffi!(LLVMValueAsMetadata(self.0.0))
    }

    /// One of DWARF's `DW_TAG_` numbers.
    pub fn tag(self) -> u16 {
        ffi!(LLVMGetDINodeTag(self.raw()))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        text(ffi!(LLVMDITypeGetName(self.raw(), &mut length)), length)
    }

    /// 0 for a typedef or a qualifier.
    pub fn bytes(self) -> u64 {
        ffi!(LLVMDITypeGetSizeInBits(self.raw())) / 8
    }

    /// Of a member.
    pub fn offset(self) -> u64 {
        ffi!(LLVMDITypeGetOffsetInBits(self.raw())) / 8
    }

    /// What it names, qualifies, points at or is an array of. `None` is `void`.
    pub fn base(self) -> Option<DebugType> {
        operands(self.0).skip(PLACE_OPERANDS).flatten().find_map(DebugType::new)
    }

    /// Of a struct.
    pub fn members(self) -> Vec<DebugType> {
        items_of_first_list(self.0).into_iter().flatten().filter_map(DebugType::new).collect()
    }

    /// `None` for all but a vector.
    pub fn lanes(self) -> Option<u64> {
        let is_vector = ffi!(LLVMDITypeGetFlags(self.raw())) & LLVMDIFlagVector != 0;
        let range = items_of_first_list(self.0).into_iter().flatten().next().filter(|_| is_vector)?;
        range.operands().next()?.as_number()
    }
}

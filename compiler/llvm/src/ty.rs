//! Types and their layout in memory.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;

use super::{TypeKind, Val};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty(pub(super) LLVMTypeRef);

impl Ty {
    getters! {
        kind: LLVMGetTypeKind -> TypeKind;
        /// Of an integer type.
        int_bits: LLVMGetIntTypeWidth -> u32;
        /// Of a pointer type.
        address_space: LLVMGetPointerAddressSpace -> u32;
        /// Of a function type.
        result: LLVMGetReturnType -> Ty;
        zero: LLVMConstNull -> Val;
        all_ones: LLVMConstAllOnes -> Val;
        poison: LLVMGetPoison -> Val;
    }

    pub fn is_vector(self) -> bool {
        self.kind() == TypeKind::LLVMVectorTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    pub fn is_struct(self) -> bool {
        self.kind() == TypeKind::LLVMStructTypeKind
    }

    /// How many members a vector, an array or a struct has.
    pub fn members(self) -> Option<u32> {
        match self.kind() {
            TypeKind::LLVMVectorTypeKind => Some(ffi!(LLVMGetVectorSize(self.0))),
            TypeKind::LLVMArrayTypeKind => Some(ffi!(LLVMGetArrayLength2(self.0)) as u32),
            TypeKind::LLVMStructTypeKind => Some(ffi!(LLVMCountStructElementTypes(self.0))),
            _ => None,
        }
    }

    /// Of a type that has members.
    pub fn member(self, index: u32) -> Ty {
        if self.is_struct() {
            Ty(ffi!(LLVMStructGetTypeAtIndex(self.0, index)))
        } else {
            Ty(ffi!(LLVMGetElementType(self.0)))
        }
    }

    /// A vector's element, or else the type itself.
    pub fn scalar(self) -> Ty {
        if self.is_vector() { self.member(0) } else { self }
    }

    /// The type itself for one lane.
    pub fn vector(self, lanes: u32) -> Ty {
        if lanes == 1 { self } else { Ty(ffi!(LLVMVectorType(self.0, lanes))) }
    }

    /// A number of this integer type.
    pub fn constant(self, value: u64) -> Val {
        Val(ffi!(LLVMConstInt(self.0, value, 0)))
    }

    /// As many of the words' bits as this integer type has, from the least significant.
    pub fn wide_constant(self, words: &[u64]) -> Val {
        Val(ffi!(LLVMConstIntOfArbitraryPrecision(self.0, words.len() as u32, words.as_ptr())))
    }

    pub fn function(self, params: &[Ty]) -> Ty {
        let mut params: Vec<_> = params.iter().map(|ty| ty.0).collect();
        Ty(ffi!(LLVMFunctionType(self.0, params.as_mut_ptr(), params.len() as u32, 0)))
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&super::message(ffi!(LLVMPrintTypeToString(self.0))))
    }
}

#[derive(Clone, Copy)]
pub struct Layout(pub(super) LLVMTargetDataRef);

impl Layout {
    /// With the padding that it has in an array.
    pub fn size(self, ty: Ty) -> u64 {
        ffi!(LLVMABISizeOfType(self.0, ty.0))
    }

    pub fn align(self, ty: Ty) -> u32 {
        ffi!(LLVMABIAlignmentOfType(self.0, ty.0))
    }

    /// Where a member starts.
    pub fn offset(self, ty: Ty, member: u32) -> u64 {
        if ty.is_struct() {
            ffi!(LLVMOffsetOfElement(self.0, ty.0, member))
        } else {
            self.size(ty.member(0)) * u64::from(member)
        }
    }
}

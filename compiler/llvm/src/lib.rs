//! Plain handles on LLVM's values and types, for code that reads any instruction it is given.
//!
//! inkwell's typed values suit code that knows what it builds. These handles have no lifetime:
//! they stay inside the front end, and none is kept past a pass that may delete what it names.

/// Calls LLVM's C API.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: a handle comes only from LLVM, is never null, and is used while its module lives.
        // Each method says which kind of value it takes.
        unsafe { $call }
    }};
}

/// Methods that pass the handle to one function of the C API.
macro_rules! getters {
    ($($(#[$doc:meta])* $name:ident: $function:ident -> $result:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> $result {
            super::FromLlvm::from_llvm(ffi!($function(self.0)))
        }
    )*};
}

mod builder;
mod debug_type;
pub mod machine;
mod module;
mod ty;
mod value;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBool, LLVMTypeRef, LLVMValueRef};
pub use inkwell::llvm_sys::{
    LLVMAtomicRMWBinOp as Rmw, LLVMIntPredicate as Predicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};

pub use builder::Builder;
pub use debug_type::DebugType;
pub use module::{Context, Module};
pub use ty::{Layout, Ty};
pub use value::{Bb, FUNCTION, Val};

trait FromLlvm<Raw> {
    fn from_llvm(raw: Raw) -> Self;
}

impl<T> FromLlvm<T> for T {
    fn from_llvm(raw: T) -> T {
        raw
    }
}

impl FromLlvm<LLVMBool> for bool {
    fn from_llvm(raw: LLVMBool) -> bool {
        raw != 0
    }
}

macro_rules! handles {
    ($($handle:ident: $raw:ty),*) => {$(
        impl FromLlvm<$raw> for Option<$handle> {
            fn from_llvm(raw: $raw) -> Self {
                (!raw.is_null()).then_some($handle(raw))
            }
        }

        impl FromLlvm<$raw> for $handle {
            fn from_llvm(raw: $raw) -> Self {
                assert!(!raw.is_null(), "LLVM gave no {}", stringify!($handle));
                $handle(raw)
            }
        }
    )*};
}

handles!(Val: LLVMValueRef, Ty: LLVMTypeRef, Bb: LLVMBasicBlockRef);

/// Copies text that LLVM keeps.
fn text(start: *const std::ffi::c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    // SAFETY: LLVM gave this start together with this length.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) }).into_owned()
}

/// Copies and frees a message that LLVM made.
fn message(owned: *mut std::ffi::c_char) -> String {
    let text = ffi!(std::ffi::CStr::from_ptr(owned)).to_string_lossy().into_owned();
    ffi!(inkwell::llvm_sys::core::LLVMDisposeMessage(owned));
    text
}

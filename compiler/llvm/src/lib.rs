//! Plain handles on LLVM's C API: the one way in which gatecl drives LLVM.
//!
//! Values, types and blocks have no lifetime. None may be kept past its module, or past a pass that
//! may delete what it names.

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
mod dump;
mod error;
mod machine;
mod module;
mod passes;
mod ty;
mod value;

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMBool, LLVMTypeRef, LLVMValueRef};
pub use llvm_sys::{
    LLVMAtomicRMWBinOp as Rmw, LLVMIntPredicate as Predicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};

pub use builder::Builder;
pub use debug_type::DebugType;
pub use dump::{dump, is_dumping};
pub use error::Error;
pub use machine::{Effort, Machine};
pub use module::{Context, Module};
pub use passes::set_option;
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
    ffi!(llvm_sys::core::LLVMDisposeMessage(owned));
    text
}

fn c_name(name: &str) -> std::ffi::CString {
    std::ffi::CString::new(name.replace('\0', "")).expect("its NULs are gone")
}

/// Copies and frees a buffer that LLVM made.
fn bytes(owned: llvm_sys::prelude::LLVMMemoryBufferRef) -> Vec<u8> {
    use llvm_sys::core::{LLVMDisposeMemoryBuffer, LLVMGetBufferSize, LLVMGetBufferStart};
    let bytes =
        ffi!(std::slice::from_raw_parts(LLVMGetBufferStart(owned).cast(), LLVMGetBufferSize(owned))).to_vec();
    ffi!(LLVMDisposeMemoryBuffer(owned));
    bytes
}

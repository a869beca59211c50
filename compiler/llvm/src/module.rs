//! Contexts and modules.

use std::cell::RefCell;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use inkwell::llvm_sys::LLVMDiagnosticSeverity;
use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use inkwell::llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use inkwell::llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use inkwell::llvm_sys::linker::LLVMLinkModules2;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target::LLVMGetModuleDataLayout;
use inkwell::llvm_sys::transforms::pass_builder::*;

use super::{FromLlvm, Layout, Ty, Val, message};

thread_local!(static ERRORS: RefCell<String> = const { RefCell::new(String::new()) });

/// Without a handler, LLVM ends the process at an error.
extern "C" fn keep_error(report: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if matches!(ffi!(LLVMGetDiagInfoSeverity(report)), LLVMDiagnosticSeverity::LLVMDSError) {
        ERRORS.set(message(ffi!(LLVMGetDiagInfoDescription(report))));
    }
}

fn c_name(name: &str) -> CString {
    CString::new(name.replace('\0', "")).expect("its NULs are gone")
}

pub struct Context(pub(super) LLVMContextRef);

impl Default for Context {
    fn default() -> Context {
        let context = ffi!(LLVMContextCreate());
        ffi!(LLVMContextSetDiagnosticHandler(context, Some(keep_error), null_mut()));
        Context(context)
    }
}

impl Context {
    pub fn int(&self, bits: u32) -> Ty {
        Ty(ffi!(LLVMIntTypeInContext(self.0, bits)))
    }

    pub fn void(&self) -> Ty {
        Ty(ffi!(LLVMVoidTypeInContext(self.0)))
    }

    pub fn pointer(&self, space: u32) -> Ty {
        Ty(ffi!(LLVMPointerTypeInContext(self.0, space)))
    }

    /// The type that Itanium's mangling writes with this letter.
    pub fn mangled(&self, letter: char) -> Ty {
        match letter {
            'f' => Ty(ffi!(LLVMFloatTypeInContext(self.0))),
            'd' => Ty(ffi!(LLVMDoubleTypeInContext(self.0))),
            'a' | 'c' | 'h' => self.int(8),
            's' | 't' => self.int(16),
            'l' | 'm' => self.int(64),
            _ => self.int(32),
        }
    }

    pub fn parse(&self, bitcode: &[u8]) -> Result<Module<'_>, String> {
        let (buffer, mut module) = (borrow(bitcode), null_mut());
        let failed = ffi!(LLVMParseBitcodeInContext2(self.0, buffer, &mut module)) != 0;
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed { Err(ERRORS.take()) } else { Ok(Module(module, self)) }
    }

    /// Functions' bodies are read only when they are linked.
    pub fn parse_lazily(&self, bitcode: &'static [u8]) -> Result<Module<'_>, String> {
        let (buffer, mut module) = (borrow(bitcode), null_mut());
        let failed = ffi!(LLVMGetBitcodeModuleInContext2(self.0, buffer, &mut module)) != 0;
        if failed { Err(ERRORS.take()) } else { Ok(Module(module, self)) }
    }
}

fn borrow(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr(), 0))
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMContextDispose(self.0))
    }
}

pub struct Module<'a>(LLVMModuleRef, &'a Context);

impl<'a> Module<'a> {
    pub fn context(&self) -> &'a Context {
        self.1
    }

    pub fn layout(&self) -> Layout {
        Layout(ffi!(LLVMGetModuleDataLayout(self.0)))
    }

    pub fn triple(&self) -> String {
        ffi!(std::ffi::CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into_owned()
    }

    pub fn functions(&self) -> Vec<Val> {
        let first = Option::<Val>::from_llvm(ffi!(LLVMGetFirstFunction(self.0)));
        std::iter::successors(first, |function| function.next_function()).collect()
    }

    pub fn globals(&self) -> Vec<Val> {
        let first = Option::<Val>::from_llvm(ffi!(LLVMGetFirstGlobal(self.0)));
        std::iter::successors(first, |global| global.next_global()).collect()
    }

    pub fn function(&self, name: &str) -> Option<Val> {
        FromLlvm::from_llvm(ffi!(LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    pub fn global(&self, name: &str) -> Option<Val> {
        FromLlvm::from_llvm(ffi!(LLVMGetNamedGlobalWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    /// The function of this name, which is declared if it is not there.
    pub fn declare(&self, name: &str, signature: Ty) -> Val {
        self.function(name)
            .unwrap_or_else(|| Val(ffi!(LLVMAddFunction(self.0, c_name(name).as_ptr(), signature.0))))
    }

    pub fn named_metadata(&self, name: &str) -> Vec<Val> {
        let name = c_name(name);
        let mut nodes =
            vec![null_mut(); ffi!(LLVMGetNamedMetadataNumOperands(self.0, name.as_ptr())) as usize];
        ffi!(LLVMGetNamedMetadataOperands(self.0, name.as_ptr(), nodes.as_mut_ptr()));
        nodes.into_iter().map(Val).collect()
    }

    /// The other module takes this one's target first.
    pub fn link(&self, other: Module<'a>) -> Result<(), String> {
        let other = std::mem::ManuallyDrop::new(other).0;
        ffi!(LLVMSetTarget(other, LLVMGetTarget(self.0)));
        ffi!(LLVMSetDataLayout(other, LLVMGetDataLayoutStr(self.0)));
        if ffi!(LLVMLinkModules2(self.0, other)) != 0 { Err(ERRORS.take()) } else { Ok(()) }
    }

    pub fn verify(&self) -> Result<(), String> {
        let (action, mut report) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        let failed = ffi!(LLVMVerifyModule(self.0, action, &mut report)) != 0;
        let report = message(report);
        if failed { Err(report) } else { Ok(()) }
    }

    /// Runs passes for no machine in particular, so none widens an index or makes vectors.
    pub fn run(&self, passes: &str) {
        let options = ffi!(LLVMCreatePassBuilderOptions());
        let error = ffi!(LLVMRunPasses(self.0, c_name(passes).as_ptr(), null_mut(), options));
        ffi!(LLVMDisposePassBuilderOptions(options));
        if !error.is_null() {
            let owned = ffi!(LLVMGetErrorMessage(error));
            let report = ffi!(std::ffi::CStr::from_ptr(owned)).to_owned();
            ffi!(LLVMDisposeErrorMessage(owned));
            panic!("LLVM refuses the passes {passes}: {report:?}");
        }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        let buffer = ffi!(LLVMWriteBitcodeToMemoryBuffer(self.0));
        let bytes =
            ffi!(std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)))
                .to_vec();
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        bytes
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.0))
    }
}

//! Target machines, which make objects of modules.

use std::ptr::null_mut;
use std::sync::Once;

use llvm_sys::core::LLVMSetTarget;
use llvm_sys::target::*;
pub use llvm_sys::target_machine::LLVMCodeGenOptLevel as Effort;
use llvm_sys::target_machine::*;

use super::module::ERRORS;
use super::{Error, Module, bytes, c_name, message};

pub struct Machine(pub(super) LLVMTargetMachineRef);

fn register_targets() {
    let parts: [unsafe extern "C" fn(); 10] = [
        LLVMInitializeX86TargetInfo,
        LLVMInitializeX86Target,
        LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter,
        LLVMInitializeX86AsmParser,
        LLVMInitializeAArch64TargetInfo,
        LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC,
        LLVMInitializeAArch64AsmPrinter,
        LLVMInitializeAArch64AsmParser,
    ];
    static ONCE: Once = Once::new();
    ONCE.call_once(|| parts.into_iter().for_each(|register| ffi!(register())));
}

impl Machine {
    /// One that makes position-independent code. `features` is LLVM's list, as in `+avx2,-fma`.
    pub fn new(triple: &str, cpu: &str, features: &str, effort: Effort) -> Result<Machine, Error> {
        // LLVM aborts on some triples that it does not know.
        if !matches!(triple.split('-').next(), Some("x86_64" | "aarch64")) {
            return Err(Error::UnknownTarget(triple.into()));
        }
        register_targets();
        let (names, mut target, mut report) = ([triple, cpu, features].map(c_name), null_mut(), null_mut());
        let [c_triple, c_cpu, c_features] = names.each_ref().map(|name| name.as_ptr());
        if ffi!(LLVMGetTargetFromTriple(c_triple, &mut target, &mut report)) != 0 {
            return Err(Error::Codegen(message(report)));
        }
        let (relocation, model) = (LLVMRelocMode::LLVMRelocPIC, LLVMCodeModel::LLVMCodeModelSmall);
        let raw =
            ffi!(LLVMCreateTargetMachine(target, c_triple, c_cpu, c_features, effort, relocation, model));
        if raw.is_null() {
            return Err(Error::NoMachine { triple: triple.into(), cpu: cpu.into() });
        }
        Ok(Machine(raw))
    }

    /// Gives the module this machine's triple and data layout.
    pub fn retarget(&self, module: &Module) {
        let triple = c_name(&message(ffi!(LLVMGetTargetMachineTriple(self.0))));
        ffi!(LLVMSetTarget(module.0, triple.as_ptr()));
        let layout = ffi!(LLVMCreateTargetDataLayout(self.0));
        ffi!(LLVMSetModuleDataLayout(module.0, layout));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// An ELF object with the module's code.
    pub fn emit_object(&self, module: &Module) -> Result<Vec<u8>, Error> {
        let (kind, mut report, mut buffer) = (LLVMCodeGenFileType::LLVMObjectFile, null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, &mut report, &mut buffer)) != 0 {
            return Err(Error::Codegen(message(report)));
        }
        // What a pass cannot do, it tells only the context's handler, and carries on.
        let (object, report) = (bytes(buffer), ERRORS.take());
        if report.is_empty() { Ok(object) } else { Err(Error::Codegen(report)) }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0))
    }
}

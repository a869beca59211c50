//! Runs passes, which are written as for `opt -passes=`.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::Mutex;

use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::support::LLVMParseCommandLineOptions;
use llvm_sys::transforms::pass_builder::*;

use super::{Machine, Module, Val, c_name};

/// Sets one of `opt`'s options for the whole process. LLVM takes each only once.
pub fn set_option(option: &'static CStr) {
    static GIVEN: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().expect("setting one does not panic");
    if !given.insert(option) {
        return;
    }
    let words = [c"gatecl".as_ptr(), option.as_ptr()];
    ffi!(LLVMParseCommandLineOptions(2, words.as_ptr(), c"".as_ptr()))
}

impl Module<'_> {
    /// Runs passes for no machine in particular, so none widens an index or makes vectors.
    pub fn run(&self, passes: &str) {
        run(passes, |passes, options| ffi!(LLVMRunPasses(self.0, passes, null_mut(), options)))
    }
}

impl Machine {
    /// Runs passes on one function, with this machine's costs.
    pub fn run(&self, function: Val, passes: &str) {
        run(passes, |passes, options| ffi!(LLVMRunPassesOnFunction(function.0, passes, self.0, options)))
    }
}

fn run(passes: &str, start: impl FnOnce(*const c_char, LLVMPassBuilderOptionsRef) -> LLVMErrorRef) {
    let options = ffi!(LLVMCreatePassBuilderOptions());
    let error = start(c_name(passes).as_ptr(), options);
    ffi!(LLVMDisposePassBuilderOptions(options));
    if !error.is_null() {
        let owned = ffi!(LLVMGetErrorMessage(error));
        let report = ffi!(CStr::from_ptr(owned)).to_owned();
        ffi!(LLVMDisposeErrorMessage(owned));
        panic!("LLVM refuses the passes {passes}: {report:?}");
    }
}

//! Compiles the plan of one cycle of a netlist to a function of the simulator's state.
//!
//! The plan has already shared, folded and sunk its values, so LLVM has little to do but choose
//! instructions and registers.

mod floats;
mod integers;
mod lanes;
mod statements;
mod wide;
mod words;

use gatecl_llvm::{Context, Effort, dump};
use gatecl_plan::{Machine, Plan};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] gatecl_plan::DesignError),
    #[error(transparent)]
    Llvm(#[from] gatecl_llvm::Error),
}

/// Answers the simulator's request with an object whose one entry point runs a cycle.
pub fn compile(request: &[u8]) -> Result<Vec<u8>, Error> {
    let (plan, machine) = gatecl_plan::read_model_request(request)?;
    compile_plan(&plan, machine)
}

pub fn compile_plan(plan: &Plan, machine: Machine) -> Result<Vec<u8>, Error> {
    let (triple, cpu) = match machine {
        Machine::X86 => ("x86_64-unknown-linux-gnu", "x86-64"),
        Machine::X86Level3 => ("x86_64-unknown-linux-gnu", "x86-64-v3"),
        Machine::X86Level4 => ("x86_64-unknown-linux-gnu", "x86-64-v4"),
        Machine::Aarch64 => ("aarch64-unknown-linux-gnu", "generic"),
    };
    let machine = gatecl_llvm::Machine::new(triple, cpu, "", Effort::LLVMCodeGenLevelLess)?;
    let context = Context::default();
    let module = context.empty_module("model");
    machine.retarget(&module);
    module.add_table("entries", gatecl_loader::ENTRY_SECTION, &[statements::define_step(&module, plan)]);
    module.verify()?;
    dump("model.bc", || module.bitcode());
    let object = machine.emit_object(&module)?;
    dump("model.o", || &object);
    Ok(object)
}

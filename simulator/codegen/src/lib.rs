//! Compiles the plan of one cycle of a netlist to a function of the simulator's state.
//!
//! The plan has already shared, folded and sunk its values, so LLVM has little to do but choose
//! instructions and registers.

mod floats;
mod integers;
mod statements;
mod words;

use gatecl_llvm::machine as llvm;
use gatecl_plan::{Machine, Plan};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Linkage;

/// Answers the simulator's request with an object whose one entry point runs a cycle.
pub fn compile(request: &[u8]) -> Result<Vec<u8>, String> {
    let (plan, machine) = gatecl_plan::read_model_request(request).map_err(|error| error.to_string())?;
    compile_plan(&plan, machine)
}

pub fn compile_plan(plan: &Plan, machine: Machine) -> Result<Vec<u8>, String> {
    let (triple, cpu) = match machine {
        Machine::X86 => ("x86_64-unknown-linux-gnu", "x86-64"),
        Machine::X86Level3 => ("x86_64-unknown-linux-gnu", "x86-64-v3"),
        Machine::Aarch64 => ("aarch64-unknown-linux-gnu", "generic"),
    };
    let machine = llvm::target_machine(triple, cpu, "", OptimizationLevel::Less)?;
    let context = Context::create();
    let module = context.create_module("model");
    llvm::retarget(&module, &machine);
    let step = statements::define_step(&context, &module, plan).map_err(|error| error.to_string())?;
    let step = step.as_global_value().as_pointer_value();
    let table = step.get_type().const_array(&[step]);
    let entries = module.add_global(table.get_type(), None, "entries");
    entries.set_initializer(&table);
    entries.set_constant(true);
    entries.set_linkage(Linkage::External);
    entries.set_section(Some(gatecl_loader::ENTRY_SECTION));
    module.verify().map_err(|error| error.to_string())?;
    llvm::dump_module("model", &module);
    let object = llvm::emit_object(&module, &machine)?;
    llvm::dump("model.o", || &object);
    Ok(object)
}

//! What every user of LLVM needs: a target machine, passes, an object file, and `GATECL_DUMP`.

use std::path::PathBuf;

use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{
    CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple,
};

const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

/// A machine that makes position-independent code. `features` is LLVM's list, as in `+avx2,-fma`.
pub fn target_machine(
    triple: &str,
    cpu: &str,
    features: &str,
    level: OptimizationLevel,
) -> Result<TargetMachine, String> {
    // LLVM aborts on some triples that it does not know.
    match triple.split('-').next() {
        Some("x86_64") => Target::initialize_x86(&InitializationConfig::default()),
        Some("aarch64") => Target::initialize_aarch64(&InitializationConfig::default()),
        _ => {
            let known = ARCHITECTURES.map(|name| format!("{name}-unknown-linux-gnu")).join(", ");
            return Err(format!("the target `{triple}` is unknown; the known ones are {known}"));
        }
    }
    let triple = TargetTriple::create(triple);
    Target::from_triple(&triple)
        .map_err(|error| error.to_string())?
        .create_target_machine(&triple, cpu, features, level, RelocMode::PIC, CodeModel::Small)
        .ok_or_else(|| format!("LLVM has no target machine for {triple} and the CPU `{cpu}`"))
}

/// Gives the module the machine's triple and data layout.
pub fn retarget(module: &Module, machine: &TargetMachine) {
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
}

/// `passes` is written as for `opt -passes=`.
pub fn run_passes(module: &Module, passes: &str, machine: &TargetMachine) -> Result<(), String> {
    module.run_passes(passes, machine, PassBuilderOptions::create()).map_err(|error| error.to_string())
}

/// An ELF object with the module's code.
pub fn emit_object(module: &Module, machine: &TargetMachine) -> Result<Vec<u8>, String> {
    let buffer =
        machine.write_to_memory_buffer(module, FileType::Object).map_err(|error| error.to_string())?;
    Ok(buffer.as_slice().to_vec())
}

/// Reads text or bitcode. inkwell never frees a buffer that it parses, so it gets one that only
/// borrows the bytes, with the NUL after them that LLVM's lexer needs.
pub fn parse(context: &Context, mut bytes: Vec<u8>) -> Result<Module<'_>, String> {
    bytes.push(0);
    let buffer = MemoryBuffer::create_from_memory_range(&bytes[..bytes.len() - 1], "module");
    context.create_module_from_ir(buffer).map_err(|error| error.to_string())
}

pub fn bitcode(module: &Module) -> Vec<u8> {
    module.write_bitcode_to_memory().as_slice().to_vec()
}

pub fn is_dumping() -> bool {
    std::env::var_os("GATECL_DUMP").is_some()
}

/// Keeps a stage of a build as `file` in the folder that `GATECL_DUMP` names, if it names one.
pub fn dump<T: AsRef<[u8]>>(file: &str, contents: impl FnOnce() -> T) {
    let Some(folder) = std::env::var_os("GATECL_DUMP").map(PathBuf::from) else { return };
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join(file), contents()));
    if let Err(error) = written {
        eprintln!("gatecl: cannot keep {file} in {}: {error}", folder.display());
    }
}

/// Keeps a module as `STAGE.bc`.
pub fn dump_module(stage: &str, module: &Module) {
    dump(&format!("{stage}.bc"), || bitcode(module));
}

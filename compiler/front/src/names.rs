//! Keeps the names of the source's variables on the values that are assigned to them, for waveforms and Verilog.

use gatecl_llvm::{Module, Opcode, Val};

const MARK: &str = ".assigned";

/// Clang gives each variable memory, which LLVM will drop along with its name.
pub fn mark(module: &Module) {
    let insts = module.functions().into_iter().flat_map(Val::insts);
    for store in insts.filter(|inst| inst.opcode() == Opcode::LLVMStore) {
        if let [Some(value), Some(variable)] = [0, 1].map(|at| store.operand(at).as_inst())
            && variable.opcode() == Opcode::LLVMAlloca
            && value.opcode() != Opcode::LLVMAlloca
        {
            value.rename(&format!("{}{MARK}", variable.name()));
        }
    }
}

/// LLVM names a phi after its variable by itself.
pub fn of(inst: Val) -> Option<String> {
    let symbol = inst.name();
    let name =
        symbol.split('.').next().filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))?;
    (symbol.contains(MARK) || inst.opcode() == Opcode::LLVMPHI).then(|| name.into())
}

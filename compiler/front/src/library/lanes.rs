//! Functions of vectors, as the scalar function on each lane.

use gatecl_llvm::{Opcode, Predicate, Val};

use super::Body;
use super::mangling::scalar_symbol;

pub fn write(body: &Body) -> Option<Val> {
    let Body { library, builder, overload, args, result } = body;
    let name = scalar_name(overload.name);
    let symbol = scalar_symbol(&name, &overload.parameters);
    library.piece_of(&symbol)?;
    let context = builder.module.context();
    // With vectors, truth is all bits set, and is read from the top bit.
    let gives_truth = result.is_vector() && (name.starts_with("is") || name == "signbit");
    let takes_truth = result.is_vector() && name == "select";
    let output =
        overload.parameters.last().filter(|last| last.is_pointer).map(|last| context.mangled(last.letter()));
    let (mut results, mut outputs) = (Vec::new(), Vec::new());
    for lane in 0..result.members().unwrap_or(1) {
        let mut args: Vec<Val> = args.iter().map(|&arg| builder.lane(arg, lane)).collect();
        if takes_truth {
            let is_set = builder.compare(Predicate::LLVMIntSLT, args[2], args[2].ty().zero());
            args[2] = builder.cast(Opcode::LLVMSExt, is_set, args[2].ty());
        }
        if let Some(output) = output {
            *args.last_mut()? = builder.alloca(output);
        }
        let value = builder.call(&symbol, if gives_truth { builder.int(32) } else { result.scalar() }, &args);
        results.push(if gives_truth {
            let is_true = builder.compare(Predicate::LLVMIntNE, value, value.ty().zero());
            builder.cast(Opcode::LLVMSExt, is_true, result.scalar())
        } else {
            value
        });
        outputs.extend(output.map(|output| builder.load(output, args[args.len() - 1])));
    }
    if output.is_some() {
        builder.store(*args.last()?, builder.gather(&outputs));
    }
    Some(builder.gather(&results))
}

pub fn scalar_name(name: &str) -> String {
    if name.starts_with("convert_") {
        return name.replace(|c: char| c.is_ascii_digit(), "");
    }
    match name.strip_prefix("native_").or(name.strip_prefix("half_")) {
        Some(own @ ("divide" | "recip")) => format!("native_{own}"),
        Some(exact) => exact.into(),
        None => name.into(),
    }
}

//! The atomic functions of OpenCL 1.0, 1.1 and 2.0. All are sequentially consistent.

use gatecl_llvm::{Opcode, Predicate, Rmw, Val};

use super::Body;

pub fn write(body: &Body) -> Option<Val> {
    use Rmw::*;
    let Body { builder, overload, args, result, .. } = body;
    let name = overload.name.strip_prefix("atomic_").or(overload.name.strip_prefix("atom_"))?;
    let name = name.trim_start_matches("fetch_").trim_end_matches("_explicit");
    let (address, is_unsigned) = (*args.first()?, overload.parameters[0].is_unsigned());
    let as_int = |value: Val| {
        builder.cast(
            Opcode::LLVMBitCast,
            value,
            builder.int(builder.module.layout().size(value.ty()) as u32 * 8),
        )
    };
    let update =
        |op, value| builder.cast(Opcode::LLVMBitCast, builder.atomic(op, address, as_int(value)), *result);
    let flag = builder.int(32);
    Some(match (name, &args[1..]) {
        ("inc", _) => update(LLVMAtomicRMWBinOpAdd, result.constant(1)),
        ("dec", _) => update(LLVMAtomicRMWBinOpSub, result.constant(1)),
        ("add", &[value, ..]) => update(LLVMAtomicRMWBinOpAdd, value),
        ("sub", &[value, ..]) => update(LLVMAtomicRMWBinOpSub, value),
        ("and", &[value, ..]) => update(LLVMAtomicRMWBinOpAnd, value),
        ("or", &[value, ..]) => update(LLVMAtomicRMWBinOpOr, value),
        ("xor", &[value, ..]) => update(LLVMAtomicRMWBinOpXor, value),
        ("min", &[value, ..]) if is_unsigned => update(LLVMAtomicRMWBinOpUMin, value),
        ("max", &[value, ..]) if is_unsigned => update(LLVMAtomicRMWBinOpUMax, value),
        ("min", &[value, ..]) => update(LLVMAtomicRMWBinOpMin, value),
        ("max", &[value, ..]) => update(LLVMAtomicRMWBinOpMax, value),
        ("xchg" | "exchange", &[value, ..]) => update(LLVMAtomicRMWBinOpXchg, value),
        ("cmpxchg", &[expected, value]) => builder.compare_exchange(address, expected, value),
        ("compare_exchange_strong" | "compare_exchange_weak", &[holder, value, ..]) => {
            let value = as_int(value);
            let expected = builder.load(value.ty(), holder);
            let old = builder.compare_exchange(address, expected, value);
            builder.store(holder, old);
            builder.compare(Predicate::LLVMIntEQ, old, expected)
        }
        ("load", _) => builder.volatile(builder.load(*result, address)),
        ("store" | "init", &[value, ..]) => builder.volatile(builder.store(address, value)),
        ("flag_clear", _) => builder.volatile(builder.store(address, flag.zero())),
        ("flag_test_and_set", _) => {
            let old = builder.atomic(LLVMAtomicRMWBinOpXchg, address, flag.constant(1));
            builder.compare(Predicate::LLVMIntNE, old, flag.zero())
        }
        _ => return None,
    })
}

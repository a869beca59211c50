//! Writes straight-line code.

use inkwell::llvm_sys::LLVMAtomicOrdering;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::*;

use super::{Module, Opcode, Predicate, Rmw, Ty, TypeKind, Val};

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();
const ORDERED: LLVMAtomicOrdering = LLVMAtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent;

pub struct Builder<'a> {
    raw: LLVMBuilderRef,
    pub module: &'a Module<'a>,
}

impl<'a> Builder<'a> {
    /// At the start of a function, which gets a body if it has none.
    pub fn at_start(module: &'a Module<'a>, function: Val) -> Builder<'a> {
        let context = module.context().0;
        let raw = ffi!(LLVMCreateBuilderInContext(context));
        match function.entry().and_then(|entry| entry.first()) {
            Some(first) => ffi!(LLVMPositionBuilderBefore(raw, first.0)),
            None => ffi!(LLVMPositionBuilderAtEnd(
                raw,
                LLVMAppendBasicBlockInContext(context, function.0, UNNAMED)
            )),
        }
        Builder { raw, module }
    }

    /// Gives a function a body that repeats for ever what is written here.
    pub fn in_endless_loop(module: &'a Module<'a>, function: Val) -> Builder<'a> {
        let builder = Builder::at_start(module, function);
        let body = ffi!(LLVMAppendBasicBlockInContext(module.context().0, function.0, UNNAMED));
        ffi!(LLVMBuildBr(builder.raw, body));
        ffi!(LLVMPositionBuilderAtEnd(builder.raw, body));
        Builder::before(module, Val(ffi!(LLVMBuildBr(builder.raw, body))))
    }

    pub fn before(module: &'a Module<'a>, inst: Val) -> Builder<'a> {
        let raw = ffi!(LLVMCreateBuilderInContext(module.context().0));
        ffi!(LLVMPositionBuilderBefore(raw, inst.0));
        Builder { raw, module }
    }

    pub fn int(&self, bits: u32) -> Ty {
        self.module.context().int(bits)
    }

    pub fn index(&self, value: impl Into<u64>) -> Val {
        self.int(64).constant(value.into())
    }

    pub fn call(&self, name: &str, result: Ty, args: &[Val]) -> Val {
        let signature = result.function(&args.iter().map(|arg| arg.ty()).collect::<Vec<_>>());
        let function = self.module.declare(name, signature);
        let mut args: Vec<_> = args.iter().map(|arg| arg.0).collect();
        Val(ffi!(LLVMBuildCall2(
            self.raw,
            signature.0,
            function.0,
            args.as_mut_ptr(),
            args.len() as u32,
            UNNAMED
        )))
    }

    pub fn binary(&self, opcode: Opcode, a: Val, b: Val) -> Val {
        Val(ffi!(LLVMBuildBinOp(self.raw, opcode, a.0, b.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: Predicate, a: Val, b: Val) -> Val {
        Val(ffi!(LLVMBuildICmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Val, to: Ty) -> Val {
        Val(ffi!(LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED)))
    }

    /// A scalar is the same in every lane.
    pub fn lane(&self, value: Val, lane: u32) -> Val {
        if !value.ty().is_vector() {
            return value;
        }
        let lane = self.index(lane);
        Val(ffi!(LLVMBuildExtractElement(self.raw, value.0, lane.0, UNNAMED)))
    }

    /// One lane stays a scalar.
    pub fn gather(&self, lanes: &[Val]) -> Val {
        if let [only] = lanes {
            return *only;
        }
        let empty = lanes[0].ty().vector(lanes.len() as u32).poison();
        lanes.iter().zip(0u32..).fold(empty, |vector, (value, lane)| {
            let lane = self.index(lane);
            Val(ffi!(LLVMBuildInsertElement(self.raw, vector.0, value.0, lane.0, UNNAMED)))
        })
    }

    pub fn alloca(&self, ty: Ty) -> Val {
        Val(ffi!(LLVMBuildAlloca(self.raw, ty.0, UNNAMED)))
    }

    /// The address of the element with this index.
    pub fn element(&self, ty: Ty, base: Val, mut index: Val) -> Val {
        Val(ffi!(LLVMBuildInBoundsGEP2(self.raw, ty.0, base.0, &mut index.0, 1, UNNAMED)))
    }

    /// The address is aligned as one element of a vector.
    pub fn load(&self, ty: Ty, address: Val) -> Val {
        self.aligned(Val(ffi!(LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED))), ty)
    }

    pub fn store(&self, address: Val, value: Val) -> Val {
        self.aligned(Val(ffi!(LLVMBuildStore(self.raw, value.0, address.0))), value.ty())
    }

    fn aligned(&self, access: Val, ty: Ty) -> Val {
        access.set_align(self.module.layout().align(ty.scalar()));
        access
    }

    pub fn volatile(&self, access: Val) -> Val {
        ffi!(LLVMSetVolatile(access.0, 1));
        access
    }

    pub fn copy(&self, to: Val, from: Val, bytes: u64, align: u32) {
        let size = self.index(bytes);
        ffi!(LLVMBuildMemCpy(self.raw, to.0, align, from.0, align, size.0));
    }

    pub fn atomic(&self, op: Rmw, address: Val, value: Val) -> Val {
        Val(ffi!(LLVMBuildAtomicRMW(self.raw, op, address.0, value.0, ORDERED, 0)))
    }

    /// Gives the old value.
    pub fn compare_exchange(&self, address: Val, expected: Val, value: Val) -> Val {
        let pair =
            ffi!(LLVMBuildAtomicCmpXchg(self.raw, address.0, expected.0, value.0, ORDERED, ORDERED, 0));
        Val(ffi!(LLVMBuildExtractValue(self.raw, pair, 0, UNNAMED)))
    }

    pub fn fence(&self) -> Val {
        Val(ffi!(LLVMBuildFence(self.raw, ORDERED, 0, UNNAMED)))
    }

    /// Returns the value, or nothing if it is the result of a store or a fence.
    pub fn finish(&self, value: Val) {
        match value.ty().kind() {
            TypeKind::LLVMVoidTypeKind => ffi!(LLVMBuildRetVoid(self.raw)),
            _ => ffi!(LLVMBuildRet(self.raw, value.0)),
        };
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw))
    }
}

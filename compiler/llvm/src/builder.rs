//! Writes instructions.

use llvm_sys::LLVMAtomicOrdering;
use llvm_sys::core::*;
use llvm_sys::prelude::*;

use super::{Bb, FloatPredicate, Module, Opcode, Predicate, Rmw, Ty, TypeKind, Val};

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
        let body = function.append_block();
        builder.jump(body);
        builder.move_to_end(body);
        Builder::before(module, builder.jump(body))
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
        self.call_as(signature, self.module.declare(name, signature), args)
    }

    /// `types` choose among the intrinsic's overloads.
    pub fn intrinsic(&self, name: &str, types: &[Ty], args: &[Val]) -> Val {
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic {name}");
        let mut types: Vec<_> = types.iter().map(|ty| ty.0).collect();
        let function =
            Val(ffi!(LLVMGetIntrinsicDeclaration(self.module.0, id, types.as_mut_ptr(), types.len())));
        self.call_as(function.value_type(), function, args)
    }

    fn call_as(&self, signature: Ty, function: Val, args: &[Val]) -> Val {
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

    pub fn compare_floats(&self, predicate: FloatPredicate, a: Val, b: Val) -> Val {
        Val(ffi!(LLVMBuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn select(&self, condition: Val, then: Val, otherwise: Val) -> Val {
        Val(ffi!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    /// Extends or truncates an integer.
    pub fn resize(&self, value: Val, to: Ty, signed: bool) -> Val {
        Val(ffi!(LLVMBuildIntCast2(self.raw, value.0, to.0, signed.into(), UNNAMED)))
    }

    pub fn resize_float(&self, value: Val, to: Ty) -> Val {
        Val(ffi!(LLVMBuildFPCast(self.raw, value.0, to.0, UNNAMED)))
    }

    /// A vector with the value in each of its lanes, which are two or more.
    pub fn splat(&self, value: Val, lanes: u32) -> Val {
        let (empty, zero) = (value.ty().vector(lanes).poison(), self.int(32).zero());
        let everywhere = zero.ty().vector(lanes).zero();
        let first = ffi!(LLVMBuildInsertElement(self.raw, empty.0, value.0, zero.0, UNNAMED));
        Val(ffi!(LLVMBuildShuffleVector(self.raw, first, empty.0, everywhere.0, UNNAMED)))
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

    /// These lanes of two vectors of one type, counted through both. They are two or more.
    pub fn shuffle(&self, a: Val, b: Val, lanes: impl Iterator<Item = u32>) -> Val {
        let places: Vec<Val> = lanes.map(|it| self.int(32).constant(it.into())).collect();
        Val(ffi!(LLVMBuildShuffleVector(self.raw, a.0, b.0, self.gather(&places).0, UNNAMED)))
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

    /// The block that is being written.
    pub fn block(&self) -> Bb {
        Bb(ffi!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn move_to_end(&self, block: Bb) {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.0))
    }

    pub fn jump(&self, to: Bb) -> Val {
        Val(ffi!(LLVMBuildBr(self.raw, to.0)))
    }

    pub fn branch(&self, condition: Val, then: Bb, otherwise: Bb) -> Val {
        Val(ffi!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }

    pub fn phi(&self, ty: Ty, incoming: &[(Bb, Val)]) -> Val {
        let phi = ffi!(LLVMBuildPhi(self.raw, ty.0, UNNAMED));
        for &(Bb(mut block), Val(mut value)) in incoming {
            ffi!(LLVMAddIncoming(phi, &mut value, &mut block, 1));
        }
        Val(phi)
    }

    /// Returns nothing.
    pub fn leave(&self) {
        ffi!(LLVMBuildRetVoid(self.raw));
    }

    /// Returns the value, or nothing if it is the result of a store or a fence.
    pub fn finish(&self, value: Val) {
        match value.ty().kind() {
            TypeKind::LLVMVoidTypeKind => self.leave(),
            _ => _ = ffi!(LLVMBuildRet(self.raw, value.0)),
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw))
    }
}

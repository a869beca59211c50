//! Addresses, loads, stores, atomics, and copies of memory.

use gatecl_ir::{Access, Atomic, Binary, Cast, Compare, NoWrap, Op, Space, Terminator, Type, Value};
use gatecl_llvm::{Opcode, Rmw, Ty, Val};

use super::arithmetic::{look_up, unknown};
use super::emit::I64;
use super::refusal::Refusal;
use super::{Lowering, Lowers, Parts, element_type, part_types};
use crate::vendors::banks_of;

const ATOMICS: [(Rmw, Atomic); 10] = [
    (Rmw::LLVMAtomicRMWBinOpAdd, Atomic::Add),
    (Rmw::LLVMAtomicRMWBinOpSub, Atomic::Sub),
    (Rmw::LLVMAtomicRMWBinOpAnd, Atomic::And),
    (Rmw::LLVMAtomicRMWBinOpOr, Atomic::Or),
    (Rmw::LLVMAtomicRMWBinOpXor, Atomic::Xor),
    (Rmw::LLVMAtomicRMWBinOpUMin, Atomic::UMin),
    (Rmw::LLVMAtomicRMWBinOpUMax, Atomic::UMax),
    (Rmw::LLVMAtomicRMWBinOpMin, Atomic::SMin),
    (Rmw::LLVMAtomicRMWBinOpMax, Atomic::SMax),
    (Rmw::LLVMAtomicRMWBinOpXchg, Atomic::Exchange),
];
/// The elements of one access. A copy of more than `MOST_IN_A_ROW` becomes a loop.
const MOST_AT_ONCE: u64 = 16;
const MOST_IN_A_ROW: u64 = 256;

/// What a run of memory is filled from.
#[derive(Clone, Copy)]
pub enum Filling {
    Memory(Value),
    Byte(Value),
}

/// The same access, this many bytes on.
fn further(access: Access, bytes: u64) -> Access {
    Access { align: 1 << (u64::from(access.align) | bytes).trailing_zeros(), ..access }
}

/// Whether memory holds the type as it is, without regrouping its bits.
fn is_whole(ty: Type) -> bool {
    ty.bits() >= 8 && ty.bits() <= 64 && ty.bits().is_power_of_two()
}

impl Lowering<'_> {
    pub fn memory(&mut self, inst: Val) -> Lowers<Parts> {
        let access = || Access { align: inst.align(), volatile: inst.is_volatile() || inst.is_atomic() };
        Ok(match inst.opcode() {
            Opcode::LLVMAlloca => {
                let count = inst.operand(0).as_number().ok_or(Refusal::VariableLength)?;
                let size = self.layout.size(inst.allocated_type()).saturating_mul(count);
                let symbol = inst.name();
                let name = symbol.split('.').next().unwrap_or_default();
                [self.declare((name, banks_of(&symbol).1), Space::Private, size, inst.align(), Vec::new())?][..].into()
            }
            Opcode::LLVMGetElementPtr => [self.address(inst)?][..].into(),
            Opcode::LLVMLoad => {
                let address = self.scalar(inst.operand(0))?;
                self.load(address, inst.ty(), access())?
            }
            Opcode::LLVMStore => {
                let (parts, address) = (self.parts(inst.operand(0))?, self.scalar(inst.operand(1))?);
                self.store(address, inst.operand(0).ty(), &parts, access())?;
                Parts::new()
            }
            Opcode::LLVMFence => [self.emit(Op::Fence, Type::Unit)][..].into(),
            _ => self.atomic(inst)?,
        })
    }

    fn atomic(&mut self, inst: Val) -> Lowers<Parts> {
        let operands: Parts = inst.operands().map(|operand| self.scalar(operand)).collect::<Lowers<_>>()?;
        let (op, address, value, expected) = match operands[..] {
            [address, value] => {
                (look_up(&ATOMICS, inst.rmw()).ok_or_else(|| unknown(inst))?, address, value, None)
            }
            [address, expected, value] => {
                (Atomic::CompareExchange, address, value, Some(self.bits_of(expected)))
            }
            _ => return Err(unknown(inst)),
        };
        let (ty, value) = (self.ty(value), self.bits_of(value));
        if !matches!(ty.bits(), 32 | 64) {
            return Err(Refusal::AtomicWidth);
        }
        let old = self.emit(Op::Atomic { op, address, value, expected }, self.ty(value));
        let succeeded = expected.map(|expected| self.compare(Compare::Eq, old, expected));
        Ok([self.cast(Cast::Bits, old, ty)].into_iter().chain(succeeded).collect())
    }

    fn address(&mut self, inst: Val) -> Lowers<Value> {
        let mut address = self.scalar(inst.operand(0))?;
        let (mut ty, mut fixed) = (inst.indexed_type(), 0u64);
        for (depth, index) in inst.operands().skip(1).enumerate() {
            if depth > 0 && ty.is_struct() {
                let member = index.as_number().ok_or_else(|| unknown(inst))? as u32;
                fixed = fixed.wrapping_add(self.layout.offset(ty, member));
                ty = ty.member(member);
                continue;
            }
            if depth > 0 {
                ty = ty.member(0);
            }
            let (index, size) = (self.scalar(index)?, self.layout.size(ty));
            let index = self.resize(index, I64, Cast::SExt);
            if let Some(known) = self.kernel.constant(index) {
                fixed = fixed.wrapping_add((known as u64).wrapping_mul(size));
                continue;
            }
            let (scale, by) =
                if size.is_power_of_two() { (Binary::Shl, size.ilog2().into()) } else { (Binary::Mul, size) };
            let (by, no_wrap) =
                (self.number(I64, by), NoWrap { signed: inst.is_in_bounds(), unsigned: false });
            let bytes = self.emit(Op::Binary(scale, index, by, no_wrap), I64);
            address = self.emit(Op::Offset(address, bytes), self.ty(address));
        }
        Ok(self.offset(address, fixed))
    }

    pub fn load(&mut self, address: Value, ty: Ty, access: Access) -> Lowers<Parts> {
        if let Some(count) = ty.members().filter(|_| !ty.is_vector()) {
            let mut parts = Parts::new();
            for index in 0..count {
                let bytes = self.layout.offset(ty, index);
                let address = self.offset(address, bytes);
                parts.extend(self.load(address, ty.member(index), further(access, bytes))?);
            }
            return Ok(parts);
        }
        let (element, lanes) = (element_type(ty)?, ty.members().unwrap_or(1));
        if is_whole(element) {
            return Ok(self.load_elements(address, element, lanes, access));
        }
        let bytes = self.load_elements(address, Type::Int(8), (element.bits() * lanes).div_ceil(8), access);
        Ok(self.regroup(&bytes, element, lanes))
    }

    fn load_elements(&mut self, address: Value, element: Type, count: u32, access: Access) -> Parts {
        let load = self.emit(Op::Load { address, count, access }, element);
        (0..count)
            .map(|index| if count == 1 { load } else { self.emit(Op::Element(load, index), element) })
            .collect()
    }

    pub fn store(&mut self, address: Value, ty: Ty, mut parts: &[Value], access: Access) -> Lowers<()> {
        if let Some(count) = ty.members().filter(|_| !ty.is_vector()) {
            for index in 0..count {
                let (bytes, own) = (self.layout.offset(ty, index), part_types(ty.member(index))?.len());
                let address = self.offset(address, bytes);
                self.store(address, ty.member(index), &parts[..own], further(access, bytes))?;
                parts = &parts[own..];
            }
            return Ok(());
        }
        let element = element_type(ty)?;
        let values = if is_whole(element) {
            parts.to_vec()
        } else {
            self.regroup(parts, Type::Int(8), (element.bits() * parts.len() as u32).div_ceil(8)).to_vec()
        };
        self.emit(Op::Store { address, values, access }, Type::Unit);
        Ok(())
    }

    /// `memcpy` and `memset`. A short run is read whole before it is written, so it may overlap.
    pub fn fill(
        &mut self,
        to: Value,
        from: Filling,
        length: Value,
        access: Access,
        (may_overlap, is_struct): (bool, bool),
    ) -> Lowers<()> {
        let length = self.resize(length, I64, Cast::ZExt);
        let known = self.kernel.constant(length).map(|bytes| bytes as u64);
        let size = further(access, known.unwrap_or(1) | 4).align;
        let element = Type::Int(size as u8 * 8);
        let fill = |lowering: &mut Self, offset: Value, count: u32| {
            let access =
                further(access, lowering.kernel.constant(offset).map_or(size.into(), |it| it as u64));
            let values = match from {
                Filling::Memory(from) => {
                    let from = lowering.emit(Op::Offset(from, offset), lowering.ty(from));
                    lowering.load_elements(from, element, count, access).to_vec()
                }
                Filling::Byte(byte) => {
                    vec![lowering.regroup(&vec![byte; size as usize], element, 1)[0]; count as usize]
                }
            };
            let address = lowering.emit(Op::Offset(to, offset), lowering.ty(to));
            lowering.emit(Op::Store { address, values, access }, Type::Unit);
        };
        let zero = self.number(I64, 0u8);
        match known.map(|bytes| bytes / u64::from(size)) {
            Some(0) => {}
            Some(count @ ..=MOST_AT_ONCE) => fill(self, zero, count as u32),
            _ if may_overlap => return Err(Refusal::OverlappingMove),
            Some(count @ ..=MOST_IN_A_ROW) if is_struct => {
                for first in (0..count).step_by(MOST_AT_ONCE as usize) {
                    let offset = self.number(I64, first * u64::from(size));
                    fill(self, offset, MOST_AT_ONCE.min(count - first) as u32);
                }
            }
            _ => {
                let [preheader, body, done] = [(); 3].map(|()| self.new_block());
                let after = if known.is_some() { done } else { self.new_block() };
                let guard = known.is_none().then(|| self.compare(Compare::Ne, length, zero));
                let guarded = guard.map(|condition| Terminator::Branch {
                    condition,
                    then: preheader,
                    otherwise: after,
                });
                self.end_block(guarded.unwrap_or(Terminator::Jump(preheader)), preheader);
                self.end_block(Terminator::Jump(body), body);
                let offset = self.emit(Op::Phi(Vec::new()), I64);
                fill(self, offset, 1);
                let next = self.with_number(Binary::Add, offset, size);
                self.kernel[offset].op = Op::Phi(vec![(preheader, zero), (body, next)]);
                let condition = self.compare(Compare::Ult, next, length);
                self.end_block(Terminator::Branch { condition, then: body, otherwise: done }, done);
                if after != done {
                    self.end_block(Terminator::Jump(after), after);
                }
            }
        }
        Ok(())
    }
}

//! A typed writer of LLVM's assembly language, for one function at a time.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};

use gatecl_ir::{Type, mask};

/// A scalar if it has one lane, else a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub element: Type,
    pub lanes: u32,
}

impl Ty {
    pub const BOOL: Ty = Ty::scalar(Type::BOOL);
    pub const I32: Ty = Ty::scalar(Type::Int(32));
    pub const I64: Ty = Ty::scalar(Type::Int(64));
    pub const PTR: Ty = Ty::scalar(Type::Ptr(gatecl_ir::Space::Global));

    pub const fn scalar(element: Type) -> Ty {
        Ty { element, lanes: 1 }
    }

    pub fn times(self, lanes: u32) -> Ty {
        Ty { lanes, ..self }
    }

    pub fn of(self, element: Type) -> Ty {
        Ty { element, ..self }
    }

    /// In every lane.
    pub fn constant(self, bits: i128) -> Reg {
        Reg { ty: self, name: Name::Constant(bits as u128 & mask(self.element.bits())) }
    }

    /// As it appears in an intrinsic's name.
    pub fn suffix(self) -> String {
        let lanes = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        match self.element {
            Type::Ptr(_) => format!("{lanes}p0"),
            Type::F32 | Type::F64 => format!("{lanes}f{}", self.element.bits()),
            _ => format!("{lanes}i{}", self.element.bits()),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.element {
            _ if self.lanes > 1 => write!(f, "<{} x {}>", self.lanes, self.times(1)),
            Type::Unit => f.write_str("void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::F32 => f.write_str("float"),
            Type::F64 => f.write_str("double"),
            Type::Ptr(_) => f.write_str("ptr"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Name {
    Local(u32),
    Global(u32),
    Constant(u128),
}

/// An operand. It prints with its type, and as `{:#}` without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub ty: Ty,
    name: Name,
}

impl Reg {
    pub fn global(number: u32) -> Reg {
        Reg { ty: Ty::PTR, name: Name::Global(number) }
    }

    pub fn constant(self) -> Option<u128> {
        if let Name::Constant(bits) = self.name { Some(bits) } else { None }
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !f.alternate() {
            write!(f, "{} ", self.ty)?;
        }
        match (self.name, self.ty.element) {
            (Name::Local(number), _) => write!(f, "%v{number}"),
            (Name::Global(number), _) => write!(f, "@data{number}"),
            (Name::Constant(0), _) => f.write_str("zeroinitializer"),
            _ if self.ty.lanes > 1 => write!(f, "splat ({})", Reg { ty: self.ty.times(1), ..*self }),
            (Name::Constant(bits), Type::Int(_)) => write!(f, "{bits}"),
            (Name::Constant(bits), Type::Ptr(_)) => write!(f, "inttoptr (i64 {bits} to ptr)"),
            (Name::Constant(bits), float) => write!(f, "bitcast (i{} {bits} to {})", float.bits(), self.ty),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

pub fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

#[derive(Default)]
pub struct Text {
    /// The allocations that stay in memory.
    pub(super) arrays: String,
    /// Those that are only ever set and got whole.
    pub(super) cells: BTreeMap<u32, Ty>,
    pub(super) body: String,
    /// By the number of a register. Labels take numbers too.
    pub(super) types: Vec<Ty>,
    /// What follows each instruction: its place in the source, for a debugger.
    pub annotation: String,
}

impl Text {
    /// `head` is all that comes before the function's opening brace.
    pub fn finish(self, head: &str) -> String {
        let cells: String =
            self.cells.iter().map(|(name, ty)| format!("  %v{name} = alloca {ty}\n")).collect();
        format!("{head} {{\n{}{cells}{}}}\n", self.arrays, self.body)
    }

    /// A number that no register or label has. 0 is kept for the first block.
    fn number(&mut self, ty: Ty) -> u32 {
        self.types.resize(self.types.len().max(1) + 1, ty);
        self.types.len() as u32 - 1
    }

    pub fn fresh(&mut self, ty: Ty) -> Reg {
        Reg { ty, name: Name::Local(self.number(ty)) }
    }

    pub fn statement(&mut self, text: fmt::Arguments) {
        writeln!(self.body, "  {text}{}", self.annotation).expect("a string takes any text");
    }

    pub fn compute(&mut self, ty: Ty, text: fmt::Arguments) -> Reg {
        let result = self.fresh(ty);
        self.statement(format_args!("{result:#} = {text}"));
        result
    }

    pub fn label(&mut self) -> Label {
        Label(self.number(Ty::scalar(Type::Unit)))
    }

    /// Starts a block. The one before it must have ended.
    pub fn start(&mut self, label: Label) {
        self.body += &format!("b{}:\n", label.0);
    }

    pub fn jump(&mut self, to: Label) {
        self.statement(format_args!("br {to}"));
    }

    /// Ends this block by going on to the one that it starts.
    pub fn fall_into(&mut self, label: Label) {
        self.jump(label);
        self.start(label);
    }

    pub fn branch(&mut self, condition: Reg, then: Label, otherwise: Label) {
        self.statement(format_args!("br {condition}, {then}, {otherwise}"));
    }

    /// Goes on only if the condition holds.
    pub fn require(&mut self, condition: Reg, otherwise: Label) {
        let then = self.label();
        self.branch(condition, then, otherwise);
        self.start(then);
    }

    pub fn allocate(&mut self, bytes: u64, align: u64) -> Reg {
        let address = self.fresh(Ty::PTR);
        self.arrays += &format!("  {address:#} = alloca [{bytes} x i8], align {align}\n");
        address
    }

    pub fn cell(&mut self, ty: Ty) -> Cell {
        let number = self.number(Ty::PTR);
        self.cells.insert(number, ty);
        Cell { address: Reg { ty: Ty::PTR, name: Name::Local(number) }, ty }
    }

    /// One whose lanes are also reached by their addresses, and so stays in memory.
    pub fn indexed_cell(&mut self, ty: Ty) -> Cell {
        let address = self.fresh(Ty::PTR);
        self.arrays += &format!("  {address:#} = alloca {ty}\n");
        Cell { address, ty }
    }

    /// Tells a debugger of the cell.
    pub fn declare(&mut self, cell: Cell, description: &str) {
        self.body += &format!("    #dbg_declare({}, {description})\n", cell.address);
    }

    pub fn get(&mut self, cell: Cell) -> Reg {
        self.compute(cell.ty, format_args!("load {}, {}", cell.ty, cell.address))
    }

    pub fn set(&mut self, cell: Cell, value: Reg) {
        self.statement(format_args!("store {value}, {}", cell.address));
    }

    pub fn load(&mut self, ty: Ty, address: Reg) -> Reg {
        self.compute(ty, format_args!("load {ty}, {address}, align 1"))
    }

    pub fn store(&mut self, value: Reg, address: Reg) {
        self.statement(format_args!("store {value}, {address}, align 1"));
    }

    pub fn binary(&mut self, op: &str, a: Reg, b: Reg) -> Reg {
        self.compute(a.ty, format_args!("{op} {a}, {b:#}"))
    }

    /// The same with a constant.
    pub fn with(&mut self, op: &str, a: Reg, b: impl Into<i128>) -> Reg {
        self.binary(op, a, a.ty.constant(b.into()))
    }

    pub fn compare(&mut self, predicate: &str, a: Reg, b: Reg) -> Reg {
        self.compute(a.ty.of(Type::BOOL), format_args!("{predicate} {a}, {b:#}"))
    }

    pub fn cast(&mut self, op: &str, value: Reg, to: Ty) -> Reg {
        self.compute(to, format_args!("{op} {value} to {to}"))
    }

    /// Truncates an integer or an address, or widens it with `extension`.
    pub fn resize(&mut self, extension: &str, value: Reg, bits: u8) -> Reg {
        let to = value.ty.of(Type::Int(bits));
        match value.ty.element {
            Type::Ptr(_) => self.cast("ptrtoint", value, to),
            from if from == to.element => value,
            from => self.cast(if from.bits() > bits.into() { "trunc" } else { extension }, value, to),
        }
    }

    pub fn select(&mut self, condition: Reg, then: Reg, otherwise: Reg) -> Reg {
        self.compute(then.ty, format_args!("select {condition}, {then}, {otherwise}"))
    }

    pub fn freeze(&mut self, value: Reg) -> Reg {
        self.compute(value.ty, format_args!("freeze {value}"))
    }

    pub fn offset(&mut self, base: Reg, bytes: Reg) -> Reg {
        let ty = base.ty.times(base.ty.lanes.max(bytes.ty.lanes));
        self.compute(ty, format_args!("getelementptr i8, {base}, {bytes}"))
    }

    pub fn advance(&mut self, base: Reg, bytes: impl Into<i128>) -> Reg {
        match bytes.into() {
            0 => base,
            bytes => self.offset(base, Ty::I64.constant(bytes)),
        }
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, arguments: &[Reg]) -> Reg {
        let ty = arguments[0].ty;
        self.compute(ty, format_args!("call {ty} @llvm.{name}.{}({})", ty.suffix(), commas(arguments)))
    }

    pub fn extract(&mut self, vector: Reg, lane: u32) -> Reg {
        match vector.ty.lanes {
            1 => vector,
            _ => self.compute(vector.ty.times(1), format_args!("extractelement {vector}, i32 {lane}")),
        }
    }

    pub fn splat(&mut self, scalar: Reg, lanes: u32) -> Reg {
        let ty = scalar.ty.times(lanes);
        if lanes == 1 || scalar.constant().is_some() {
            return Reg { ty, ..scalar };
        }
        let one = self.compute(ty, format_args!("insertelement {ty} poison, {scalar}, i32 0"));
        self.compute(ty, format_args!("shufflevector {one}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    /// The vector of 0, `stride`, twice that, and so on.
    pub fn ramp(&mut self, ty: Ty, stride: i64) -> Reg {
        let lanes =
            commas((0..ty.lanes).map(|lane| ty.times(1).constant(i128::from(stride) * i128::from(lane))));
        self.compute(ty, format_args!("bitcast {ty} <{lanes}> to {ty}"))
    }

    /// Picks lanes of `a` followed by `b`.
    pub fn shuffle(&mut self, a: Reg, b: Reg, picks: impl IntoIterator<Item = u32>) -> Reg {
        let picks: Vec<_> = picks.into_iter().map(|lane| Ty::I32.constant(lane.into())).collect();
        let lanes = picks.len() as u32;
        let picks = commas(picks);
        self.compute(a.ty.times(lanes), format_args!("shufflevector {a}, {b}, <{lanes} x i32> <{picks}>"))
    }

    /// One vector of any number of scalars, or of a power of two of equal vectors.
    pub fn concatenate(&mut self, parts: &[Reg]) -> Reg {
        if let [only] = parts {
            return *only;
        }
        if parts[0].ty.lanes == 1 {
            let ty = parts[0].ty.times(parts.len() as u32);
            return parts.iter().enumerate().fold(ty.constant(0), |vector, (lane, part)| {
                self.compute(ty, format_args!("insertelement {vector}, {part}, i32 {lane}"))
            });
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concatenate(low), self.concatenate(high));
        self.shuffle(low, high, 0..2 * low.ty.lanes)
    }

    /// Starts a loop from `from` up to `to`, which makes at least one pass.
    pub fn count(&mut self, from: Reg, to: Reg, step: u32) -> Counter {
        let (cell, top) = (self.cell(from.ty), self.label());
        self.set(cell, from);
        self.fall_into(top);
        Counter { value: self.get(cell), cell, top, to, step }
    }

    pub fn end_count(&mut self, counter: Counter) {
        let next = self.with("add nuw nsw", counter.value, counter.step);
        self.set(counter.cell, next);
        let done = self.compare("icmp uge", next, counter.to);
        self.require(done, counter.top);
    }
}

/// A variable, which LLVM turns into phis.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub address: Reg,
    pub ty: Ty,
}

#[derive(Clone, Copy)]
pub struct Counter {
    pub value: Reg,
    cell: Cell,
    top: Label,
    to: Reg,
    step: u32,
}

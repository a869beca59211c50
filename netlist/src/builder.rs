//! Builds a netlist from expressions, so that hardware reads like its diagram.
//! A mismatch of widths is a bug in the caller, and panics.

use std::cell::{RefCell, RefMut};
use std::ops::{Add, BitAnd, BitOr, BitXor, Not, Sub};

use rustc_hash::FxHashMap;

use crate::instances::Cursor;
use crate::{Bits, Driver, Field, Fifo, InstanceId, Name, Net, Netlist, Node, Op, Port, Register, Value};

#[derive(Default)]
pub struct Circuit {
    netlist: RefCell<Netlist>,
    shared: RefCell<FxHashMap<Node, Net>>,
    pub(crate) cursor: Cursor,
}

#[derive(Clone, Copy)]
pub struct Signal<'c> {
    pub circuit: &'c Circuit,
    pub net: Net,
}

/// The reading end of a FIFO. Its reader drives `pop`.
#[derive(Clone)]
pub struct Queue<'c> {
    pub head: Vec<Signal<'c>>,
    pub not_empty: Signal<'c>,
    pub full: Signal<'c>,
    pub pop: Signal<'c>,
}

impl From<Netlist> for Circuit {
    fn from(netlist: Netlist) -> Circuit {
        Circuit { netlist: netlist.into(), ..Circuit::default() }
    }
}

/// Joins them in a tree, so that many take little longer than few.
pub fn balanced<T: Copy>(parts: impl IntoIterator<Item = T>, mut join: impl FnMut(T, T) -> T) -> Option<T> {
    let mut parts: Vec<T> = parts.into_iter().collect();
    while parts.len() > 1 {
        parts = parts.chunks(2).map(|pair| pair[1..].iter().fold(pair[0], |a, &b| join(a, b))).collect();
    }
    parts.pop()
}

impl Circuit {
    /// For adding primitives, names and probes directly.
    pub fn netlist(&self) -> RefMut<'_, Netlist> {
        self.netlist.borrow_mut()
    }

    pub fn finish(self, name: &str) -> Netlist {
        Netlist { name: name.into(), ..self.netlist.into_inner() }
    }

    pub fn signal(&self, net: Net) -> Signal<'_> {
        Signal { circuit: self, net }
    }

    fn push(&self, node: Node) -> Signal<'_> {
        assert!(node.width > 0, "a net of no bits");
        let mut netlist = self.netlist();
        netlist.nets.push(node);
        self.signal(Net(netlist.nets.len() as u32 - 1))
    }

    /// A net that [`Signal::drive`], [`Signal::latch`] or a primitive will drive.
    pub fn wire(&self, width: u32) -> Signal<'_> {
        self.push(Node { width, driver: Driver::Outside, instance: self.current_instance() })
    }

    pub fn op<'c>(&'c self, op: Op, width: u32, operands: &[Signal<'c>]) -> Signal<'c> {
        if let Some(constants) = operands.iter().map(|it| it.as_constant()).collect::<Option<Vec<_>>>()
            && !operands.is_empty()
        {
            let value = |(bits, it): (_, &Signal<'_>)| Value { words: Bits::words(bits), width: it.width() };
            let values: Vec<_> = constants.iter().zip(operands).map(value).collect();
            return self.op(Op::Const(op.fold(width, &values)), width, &[]);
        }
        // Every instance shares a constant, and none another's logic.
        let instance = if operands.is_empty() { InstanceId::TOP } else { self.current_instance() };
        let node =
            Node { width, driver: Driver::Op(op, operands.iter().map(|it| it.net).collect()), instance };
        let mut shared = self.shared.borrow_mut();
        self.signal(*shared.entry(node).or_insert_with_key(|node| self.push(node.clone()).net))
    }

    /// The low `width` bits of `value`.
    pub fn constant(&self, width: u32, value: u128) -> Signal<'_> {
        let value = if width < 128 { value & ((1 << width) - 1) } else { value };
        self.op(Op::Const(value.into()), width, &[])
    }

    pub fn bit(&self, value: bool) -> Signal<'_> {
        self.constant(1, value.into())
    }

    pub fn ones(&self, width: u32) -> Signal<'_> {
        self.op(Op::Const(Bits::ones(width)), width, &[])
    }

    pub fn input(&self, name: &str, width: u32) -> Signal<'_> {
        let signal = self.push(Node::new(width, Driver::Outside));
        self.netlist().inputs.push(Port { name: name.into(), net: signal.net });
        signal
    }

    pub fn output(&self, name: &str, signal: Signal<'_>) {
        self.netlist().outputs.push(Port { name: name.into(), net: signal.net });
    }

    /// Least significant first.
    pub fn concat<'c>(&'c self, parts: &[Signal<'c>]) -> Signal<'c> {
        match parts {
            [only] => *only,
            _ => self.op(Op::Concat, parts.iter().map(|part| part.width()).sum(), parts),
        }
    }

    pub fn all<'c>(&'c self, bits: impl IntoIterator<Item = Signal<'c>>) -> Signal<'c> {
        balanced(bits, BitAnd::bitand).unwrap_or(self.bit(true))
    }

    pub fn any<'c>(&'c self, bits: impl IntoIterator<Item = Signal<'c>>) -> Signal<'c> {
        balanced(bits, BitOr::bitor).unwrap_or(self.bit(false))
    }

    pub fn fifo<'c>(
        &'c self,
        name: &str,
        depth: u32,
        push: Signal<'c>,
        entry: &[Signal<'c>],
        clear: Signal<'c>,
    ) -> Queue<'c> {
        let head: Vec<_> = entry.iter().map(|field| self.wire(field.width())).collect();
        let [not_empty, full, pop] = [(); 3].map(|()| self.wire(1));
        self.netlist().fifos.push(Fifo {
            name: name.into(),
            depth,
            push: push.net,
            pop: pop.net,
            clear: clear.net,
            not_empty: not_empty.net,
            full: full.net,
            fields: entry
                .iter()
                .zip(&head)
                .map(|(input, head)| Field { input: input.net, head: head.net })
                .collect(),
        });
        Queue { head, not_empty, full, pop }
    }
}

impl<'c> Signal<'c> {
    pub fn width(self) -> u32 {
        self.circuit.netlist.borrow().width(self.net)
    }

    pub fn as_constant(self) -> Option<Bits> {
        self.circuit.netlist.borrow().constant(self.net).cloned()
    }

    pub fn is_zero_constant(self) -> bool {
        self.as_constant().is_some_and(|bits| bits.is_zero())
    }

    pub fn is_ones_constant(self) -> bool {
        self.as_constant().is_some_and(|bits| bits == Bits::ones(self.width()))
    }

    /// A constant of this width.
    pub fn like(self, value: u128) -> Self {
        self.circuit.constant(self.width(), value)
    }

    /// Says what the current instance calls it. Of several names there, Verilog takes the first.
    pub fn named(self, name: &str) -> Self {
        let instance = self.circuit.current_instance();
        self.circuit.netlist().names.push(Name { name: name.into(), net: self.net, instance });
        self
    }

    /// Connects a wire.
    #[track_caller]
    pub fn drive(self, from: Self) {
        self.common_width(from);
        let driver = &mut self.circuit.netlist().nets[self.net.index()].driver;
        assert_eq!(*driver, Driver::Outside, "a net with two drivers");
        *driver = Driver::Wire(from.net);
    }

    /// Makes a wire the value of a register that starts at, and resets to, zero.
    #[track_caller]
    pub fn latch(self, next: Self, enable: Self, reset: Self) -> Self {
        assert!(self.common_width(next).is_multiple_of(enable.width()), "an enable with uneven lanes");
        let (value, initial) = (self.net, Bits::default());
        let register = Register { value, next: next.net, enable: enable.net, reset: reset.net, initial };
        let mut netlist = self.circuit.netlist();
        netlist.registers.push(register);
        netlist.nets[value.index()].instance = self.circuit.current_instance();
        self
    }

    /// What this was when `enable` last held.
    pub fn held(self, enable: Self) -> Self {
        self.circuit.wire(self.width()).latch(self, enable, self.circuit.bit(false))
    }

    /// What this was a cycle ago, or zero after `reset`.
    pub fn delayed(self, reset: Self) -> Self {
        self.circuit.wire(self.width()).latch(self, self.circuit.bit(true), reset)
    }

    #[track_caller]
    fn common_width(self, other: Self) -> u32 {
        assert_eq!(self.width(), other.width(), "operands of different widths");
        self.width()
    }

    #[track_caller]
    fn compare(self, op: Op, other: Self) -> Self {
        self.common_width(other);
        self.circuit.op(op, 1, &[self, other])
    }

    #[track_caller]
    pub fn equals(self, other: Self) -> Self {
        self.compare(Op::Eq, other)
    }

    pub fn is(self, value: u128) -> Self {
        self.equals(self.like(value))
    }

    #[track_caller]
    pub fn below(self, other: Self) -> Self {
        self.compare(Op::Ult, other)
    }

    #[track_caller]
    pub fn signed_below(self, other: Self) -> Self {
        self.compare(Op::Slt, other)
    }

    pub fn plus(self, value: u128) -> Self {
        self + self.like(value)
    }

    #[track_caller]
    pub fn mux(self, then: Self, otherwise: Self) -> Self {
        assert_eq!(self.width(), 1, "a wide select");
        let width = then.common_width(otherwise);
        if then.net == otherwise.net || self.is_ones_constant() {
            then
        } else if self.is_zero_constant() {
            otherwise
        } else {
            self.circuit.op(Op::Mux, width, &[self, then, otherwise])
        }
    }

    #[track_caller]
    pub fn slice(self, low: u32, width: u32) -> Self {
        assert!(low + width <= self.width(), "a slice past the end");
        if width == self.width() { self } else { self.circuit.op(Op::Slice { low }, width, &[self]) }
    }

    #[track_caller]
    pub fn at(self, bit: u32) -> Self {
        self.slice(bit, 1)
    }

    /// The bits from `low` up.
    #[track_caller]
    pub fn above(self, low: u32) -> Self {
        self.slice(low, self.width() - low)
    }

    /// Cut, or extended with zeros.
    pub fn resize(self, width: u32) -> Self {
        if width <= self.width() { self.slice(0, width) } else { self.circuit.op(Op::ZExt, width, &[self]) }
    }

    /// Cut, or extended with its sign.
    pub fn resize_signed(self, width: u32) -> Self {
        if width <= self.width() { self.slice(0, width) } else { self.circuit.op(Op::SExt, width, &[self]) }
    }

    pub fn replicate(self, times: u32) -> Self {
        if times == 1 { self } else { self.circuit.op(Op::Replicate, self.width() * times, &[self]) }
    }

    pub fn extract(self, index: Self, stride: u32, width: u32) -> Self {
        self.circuit.op(Op::Extract { stride }, width, &[self, index])
    }

    pub fn shift_left(self, amount: Self) -> Self {
        self.circuit.op(Op::Shl, self.width(), &[self, amount])
    }

    pub fn shift_right(self, amount: Self) -> Self {
        self.circuit.op(Op::LShr, self.width(), &[self, amount])
    }

    /// Folds a constant operand that decides the result, or that leaves the other as it is.
    #[track_caller]
    fn binary(self, op: Op, other: Self) -> Self {
        let width = self.common_width(other);
        for (constant, rest) in [(other, self), (self, other)] {
            let (zero, ones) = (constant.is_zero_constant(), constant.is_ones_constant());
            match op {
                Op::And if zero => return constant,
                Op::Or if ones => return constant,
                Op::And if ones => return rest,
                Op::Or | Op::Xor | Op::Add if zero => return rest,
                _ => {}
            }
        }
        self.circuit.op(op, width, &[self, other])
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl $trait for Signal<'_> {
            type Output = Self;
            #[track_caller]
            fn $method(self, other: Self) -> Self {
                self.binary(Op::$op, other)
            }
        }
    )*};
}
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Add add Add, Sub sub Sub);

impl Not for Signal<'_> {
    type Output = Self;
    fn not(self) -> Self {
        if self.is_zero_constant() {
            self.circuit.ones(self.width())
        } else if self.is_ones_constant() {
            self.like(0)
        } else {
            self.circuit.op(Op::Not, self.width(), &[self])
        }
    }
}

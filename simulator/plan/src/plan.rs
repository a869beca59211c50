//! The program of one cycle.

use gatecl_netlist::{Netlist, Op};
use smallvec::SmallVec;

use crate::Layout;
use crate::lower::Effects;
use crate::order::outline;
use crate::schedule::schedule;

/// A steady state is not worth compiling if it keeps more than this share of the statements.
const STEADY_PERCENT: usize = 90;

/// An index in [`Plan::values`]. Operands have lower indices than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub width: u32,
    pub expr: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Op(Op, SmallVec<[Value; 3]>),
    /// The [`storage_bytes`](crate::storage_bytes) at a place, whose bits past the width are zero.
    Load(Place),
    /// An operator in each lane of vectors.
    Lanes(Box<Lanewise>, SmallVec<[Value; 3]>),
    /// A bit for each byte of a vector, which are all 0 or 1.
    Mask([Value; 1]),
}

/// A *vector* is a word whose lanes each have the [`lane_bits`] of their width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lanewise {
    pub op: Op,
    pub count: u32,
    /// In one lane: of the result, and of each operand.
    pub width: u32,
    pub operands: SmallVec<[u32; 3]>,
}

/// For a width of 64 bits at most.
pub fn lane_bits(width: u32) -> u32 {
    width.next_power_of_two().max(8)
}

/// The state at byte `offset + index * stride`, which lies inside it whatever the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub offset: usize,
    pub index: Option<Value>,
    pub stride: usize,
    /// The register or RAM that it is part of, where a cycle's loads must precede its stores.
    pub(crate) cell: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Store {
    pub place: Place,
    pub value: Value,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Whole,
    /// One bit for each equal lane of the value: whether to store it.
    Lanes(Value),
    /// Adds the value, of 64 bits at most, to what the place holds by now.
    Add,
}

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    /// Makes a value available until the enclosing `End`. Constants are always available.
    Compute(Value),
    Store(Store),
    If {
        guard: Value,
        seldom: bool,
    },
    End,
    /// Ends the cycle.
    Leave,
}

/// What a plan does beside clocking the design. All variants have the same [`Layout`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// Counts the cycles in which each probe's nets hold.
    pub profile: bool,
    /// Stores every net that has a name.
    pub observe: bool,
    /// Reports a FIFO's overflow or underflow in [`Header::attention`](crate::Header::attention).
    pub check: bool,
}

impl Variant {
    pub fn to_bits(self) -> u8 {
        u8::from(self.profile) | u8::from(self.observe) << 1 | u8::from(self.check) << 2
    }

    pub fn from_bits(bits: u8) -> Variant {
        Variant { profile: bits & 1 != 0, observe: bits & 2 != 0, check: bits & 4 != 0 }
    }
}

/// Running the statements once shows this cycle's outputs on the pins, and makes the clock's edge.
#[derive(Debug)]
pub struct Plan {
    pub values: Vec<Definition>,
    pub statements: Vec<Statement>,
}

impl Plan {
    /// `netlist` has passed its verifier, and `layout` is its own.
    pub fn new(netlist: &Netlist, layout: &Layout, variant: Variant) -> Plan {
        let (graph, effects, steady) = crate::lower::lower(netlist, layout, variant);
        let statements_of = |effects: &Effects| schedule(&graph.values, &outline(&graph, effects));
        let any_cycle = statements_of(&effects);
        let (guards, bodies): (Vec<_>, Vec<_>) = (steady.iter())
            .map(|state| (state.guard, statements_of(&state.effects)))
            .filter(|(_, body)| 100 * body.len() <= STEADY_PERCENT * any_cycle.len())
            .unzip();
        let choice = |guard| [Statement::If { guard, seldom: false }, Statement::Leave, Statement::End];
        let choices: Vec<_> = guards.into_iter().flat_map(choice).collect();
        let (mut statements, mut bodies) = (Vec::new(), bodies.into_iter());
        for statement in schedule(&graph.values, &choices) {
            if matches!(statement, Statement::Leave) {
                statements.extend(bodies.next().into_iter().flatten());
            }
            statements.push(statement);
        }
        statements.extend(any_cycle);
        Plan { values: graph.values, statements }
    }

    pub fn width(&self, value: Value) -> u32 {
        self.values[value.0 as usize].width
    }
}

impl Definition {
    pub fn operands(&self) -> &[Value] {
        match &self.expr {
            Expr::Op(_, operands) | Expr::Lanes(_, operands) => operands,
            Expr::Mask(vector) => vector,
            Expr::Load(place) => place.index.as_slice(),
        }
    }
}

impl Store {
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let lanes = if let Mode::Lanes(lanes) = self.mode { Some(lanes) } else { None };
        [Some(self.value), self.place.index, lanes].into_iter().flatten()
    }
}

//! How a value is held: as an integer, a float or a vector, whichever its operator gave.

use gatecl_llvm::{Bb, Builder, Context, Opcode, Ty, Val};
use gatecl_netlist::Op;
use gatecl_plan::{Expr, Plan, Value};

pub struct Emitter<'a> {
    pub context: &'a Context,
    pub builder: Builder<'a>,
    pub function: Val,
    /// The jump that ends the function's first block, which has its variables.
    pub entry: Val,
    pub state: Val,
    pub plan: &'a Plan,
    /// The values that are available here.
    pub values: Vec<Option<Val>>,
}

/// Whether words of this width are better moved and masked in vector registers.
pub fn suits_vectors(width: u32) -> bool {
    width >= 128 && width.is_multiple_of(8)
}

/// The widest lane that divides so many bits, which are whole bytes.
pub fn granule(bits: u32) -> u32 {
    1 << (bits | 64).trailing_zeros()
}

impl Emitter<'_> {
    pub fn number(&self, width: u32, number: u64) -> Val {
        self.context.int(width).wide_constant(&[number])
    }

    /// The type in which a word that nothing looks into is moved.
    pub fn moving_type(&self, width: u32) -> Ty {
        if suits_vectors(width) {
            self.context.int(granule(width)).vector(width / granule(width))
        } else {
            self.context.int(width)
        }
    }

    pub fn held(&self, value: Value) -> Val {
        let definition = &self.plan.values[value.0 as usize];
        match &definition.expr {
            Expr::Op(Op::Const(bits), _) => {
                let words: Vec<_> =
                    (0..definition.width.div_ceil(64)).map(|at| bits.word(at as usize)).collect();
                self.context.int(definition.width).wide_constant(&words)
            }
            _ => self.values[value.0 as usize].expect("a plan computes a value before it uses it"),
        }
    }

    pub fn cast(&self, word: Val, to: Ty) -> Val {
        self.builder.cast(Opcode::LLVMBitCast, word, to)
    }

    pub fn int(&self, value: Value) -> Val {
        self.cast(self.held(value), self.context.int(self.plan.width(value)))
    }

    pub fn moved(&self, value: Value) -> Val {
        self.cast(self.held(value), self.moving_type(self.plan.width(value)))
    }

    pub fn resize(&self, word: Val, width: u32, signed: bool) -> Val {
        self.builder.resize(word, self.context.int(width), signed)
    }

    /// `width` bits of an integer, from bit `low`.
    pub fn slice(&self, word: Val, low: u32, width: u32) -> Val {
        let distance = self.number(word.ty().int_bits(), low.into());
        self.resize(self.builder.binary(Opcode::LLVMLShr, word, distance), width, false)
    }

    /// Branches, and tells LLVM if the first way is seldom taken.
    pub fn branch(&self, bit: Val, ways: [Bb; 2], seldom: bool) {
        let [then, otherwise] = if seldom { [1, 4000] } else { [2, 1] }.map(|it| self.number(32, it));
        let weights = [self.context.string("branch_weights"), then, otherwise];
        self.builder.branch(bit, ways[0], ways[1]).set_metadata("prof", &weights);
    }
}

//! How each value differs between the lanes of a vector.

use gatecl_ir::{Binary, Cast, Kernel, Op, Type, Value, signed};

use super::tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Uniform,
    /// In its `known` low bits, active lane `n` holds what the first lane would, plus `n * stride`.
    /// Those are all of its bits, or else at least the 32 that decide an address.
    Strided {
        stride: i64,
        known: u32,
    },
    /// It probably has this stride, which the code must test before it relies on it.
    Likely(i64),
    Varying,
}

use Shape::*;

impl Shape {
    pub fn exactly(stride: i64) -> Shape {
        Strided { stride, known: 64 }
    }

    /// Whether the first lane's value is computed as a scalar.
    pub fn has_first(self) -> bool {
        matches!(self, Uniform | Strided { .. })
    }

    /// The stride, if the first lane's value tells all the others.
    pub fn exact_stride(self, ty: Type) -> Option<i64> {
        self.line().filter(|&(_, known)| known > 0 && known >= ty.bits()).map(|(stride, _)| stride)
    }

    /// The stride, and the bits for which it is certain.
    fn line(self) -> Option<(i64, u32)> {
        match self {
            Uniform => Some((0, 128)),
            Strided { stride, known } => Some((stride, known)),
            Likely(stride) => Some((stride, 0)),
            Varying => None,
        }
    }

    fn from_line((stride, known): (i64, u32), ty: Type) -> Shape {
        let bits = ty.bits();
        if !(8..=64).contains(&bits) {
            return if stride == 0 { Likely(0) } else { Varying };
        }
        let (stride, known) = (stride << (64 - bits) >> (64 - bits), known.min(bits));
        match () {
            () if known == bits && stride == 0 => Uniform,
            () if known == bits || known >= 32 => Strided { stride, known },
            () => Likely(stride),
        }
    }

    /// The shape of a value that is one of the two in all its lanes.
    fn either(self, other: Shape) -> Shape {
        match (self.line(), other.line()) {
            _ if self == other => self,
            (Some((a, x)), Some((b, y))) if a == b && x.min(y) > 0 => Strided { stride: a, known: x.min(y) },
            (Some((a, _)), Some((b, _))) if a == b || b == 0 => Likely(a),
            (Some((0, _)), Some((b, _))) => Likely(b),
            _ => Varying,
        }
    }

    fn doubted(self) -> Shape {
        self.line().map_or(Varying, |(stride, _)| Likely(stride))
    }
}

pub struct Shapes {
    pub tree: Tree,
    shapes: Vec<Option<Shape>>,
}

impl Shapes {
    /// `given` has the shapes that do not follow from operands: ids, and what lies in private memory.
    pub fn new(kernel: &Kernel, given: impl Fn(Value) -> Option<Shape>) -> Shapes {
        let leaf = |value: Value| kernel[value].op.is_leaf().then(|| given(value).unwrap_or(Uniform));
        let mut this = Shapes { tree: Tree::new(kernel), shapes: kernel.values().map(leaf).collect() };
        loop {
            let mut changed = false;
            for &block in &this.tree.cfg.order {
                for &value in &kernel[block].insts {
                    let found = match &kernel[value].op {
                        Op::Phi(incoming) => {
                            this.of_phi(incoming.iter().map(|it| it.1), this.tree.mixes_lanes(block))
                        }
                        _ => given(value).unwrap_or_else(|| this.of_operation(kernel, value)),
                    };
                    let old = this.shapes[value.0 as usize];
                    let new = Some(old.map_or(found, |old| old.either(found)));
                    changed |= old != new;
                    this.shapes[value.0 as usize] = new;
                }
            }
            let varies = |value: Value| this.shapes[value.0 as usize] != Some(Uniform);
            if !(this.tree.spread_divergence(kernel, varies) | changed) {
                return this;
            }
        }
    }

    pub fn of(&self, value: Value) -> Shape {
        self.shapes[value.0 as usize].unwrap_or(Varying)
    }

    fn of_phi(&self, incoming: impl Iterator<Item = Value>, mixed: bool) -> Shape {
        let shape =
            incoming.filter_map(|it| self.shapes[it.0 as usize]).reduce(Shape::either).unwrap_or(Varying);
        match shape {
            Uniform | Likely(0) if mixed => Varying,
            _ if mixed => shape.doubted(),
            _ => shape,
        }
    }

    fn of_operation(&self, kernel: &Kernel, value: Value) -> Shape {
        let (op, ty) = (&kernel[value].op, kernel[value].ty);
        let all = |test: fn(Shape) -> bool| op.operands().iter().all(|&operand| test(self.of(operand)));
        let line = match *op {
            _ if all(|shape| shape == Uniform) => return Uniform,
            Op::Select { condition, then, otherwise } => {
                let shape = self.of(then).either(self.of(otherwise));
                return match self.of(condition) {
                    Uniform => shape,
                    Varying if matches!(shape, Uniform | Likely(0)) => Varying,
                    _ => shape.doubted(),
                };
            }
            Op::Offset(a, b) => self.of_binary(kernel, Binary::Add, a, b),
            Op::Binary(binary, a, b, _) if matches!(ty, Type::Int(8..=64)) => {
                self.of_binary(kernel, binary, a, b)
            }
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::Bits, from)
                if !matches!(ty, Type::F32 | Type::F64) =>
            {
                self.of(from).line().map(|(stride, known)| (stride, known.min(kernel[from].ty.bits())))
            }
            _ => None,
        };
        match line {
            Some(line) => Shape::from_line(line, ty),
            None if all(|shape| matches!(shape, Uniform | Likely(0))) => Likely(0),
            None => Varying,
        }
    }

    fn of_binary(&self, kernel: &Kernel, binary: Binary, a: Value, b: Value) -> Option<(i64, u32)> {
        use Binary::*;
        let swap = matches!(binary, Mul | And | Or | Xor) && kernel.constant(a).is_some();
        let (a, b) = if swap { (b, a) } else { (a, b) };
        let ((stride, known), (other, other_known)) = (self.of(a).line()?, self.of(b).line()?);
        let bits = kernel[a].ty.bits();
        // Below this bit, all lanes are equal.
        let still = stride.trailing_zeros().min(63);
        let constant = kernel.constant(b).map(|it| signed(it, bits) as i64);
        let shift = constant.filter(|&by| (0..i64::from(bits)).contains(&by)).map(|by| by as u32);
        Some(match (binary, constant, shift) {
            (Add, ..) => (stride.wrapping_add(other), known.min(other_known)),
            (Sub, ..) => (stride.wrapping_sub(other), known.min(other_known)),
            (Mul, Some(by), _) => (stride.wrapping_mul(by), known),
            (Shl, _, Some(by)) => (stride << by, if known > 0 { known + by } else { 0 }),
            (LShr | AShr, _, Some(by)) if by <= still => (stride >> by, known.saturating_sub(by)),
            (LShr | AShr, _, Some(by)) if by >= still + 4 => (0, 0),
            (And, Some(mask), _) => match (mask as u64 | ((1 << still) - 1)).trailing_ones() {
                kept if kept >= still + 4 => (stride, known.min(kept)),
                _ if mask.trailing_zeros() >= still + 4 => (0, 0),
                _ => return None,
            },
            (Or | Xor, Some(low), _) if (low as u64) < 1 << still => (stride, known),
            (UDiv | SDiv, ..) if other == 0 && constant.is_none_or(|by| by >= 16) => (0, 0),
            (URem | SRem, ..) if other == 0 && constant.is_none_or(|by| by >= 16) => (stride, 0),
            (And | Or | Xor | UMin | UMax | SMin | SMax, ..) if stride == 0 || other == 0 => {
                (stride | other, 0)
            }
            _ => return None,
        })
    }
}

//! Integers and addresses as polynomials, such as `4*i*n + 8`.
//!
//! Sums are modulo 2³². That is exact for offsets within a buffer, whichever way the source mixed
//! `int`, `uint` and `size_t`.

use std::fmt::Write;

use smallvec::{SmallVec, smallvec};

use crate::{Binary, Cast, Cfg, Kernel, Op, Type, Value, signed};

/// Past these, a value counts as one unknown.
const MOST_TERMS: usize = 12;
const HIGHEST_DEGREE: usize = 3;

/// Unknowns that are multiplied, in order.
pub type Product = SmallVec<[Value; 2]>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    /// Each with its factor, in order. The constant's product is empty.
    terms: SmallVec<[(Product, i64); 2]>,
}

impl Sum {
    pub fn number(number: i64) -> Sum {
        Sum::of([(Product::new(), number)])
    }

    pub fn unknown(value: Value) -> Sum {
        Sum { terms: smallvec![(smallvec![value], 1)] }
    }

    fn of(terms: impl IntoIterator<Item = (Product, i64)>) -> Sum {
        let mut terms: SmallVec<[(Product, i64); 2]> = terms.into_iter().collect();
        terms.sort();
        terms.dedup_by(|later, kept| {
            let is_like = later.0 == kept.0;
            kept.1 = kept.1.wrapping_add(if is_like { later.1 } else { 0 });
            is_like
        });
        terms.retain(|term| term.1 != 0);
        Sum { terms }
    }

    /// All but the constant.
    pub fn terms(&self) -> &[(Product, i64)] {
        &self.terms[self.terms.partition_point(|term| term.0.is_empty())..]
    }

    pub fn constant(&self) -> i64 {
        self.terms.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_number(&self) -> Option<i64> {
        self.terms().is_empty().then(|| self.constant())
    }

    pub fn plus(&self, other: &Sum) -> Sum {
        Sum::of(self.terms.iter().chain(&other.terms).cloned())
    }

    pub fn minus(&self, other: &Sum) -> Sum {
        self.plus(&other.map_factors(i64::wrapping_neg))
    }

    pub fn times(&self, other: &Sum) -> Sum {
        let pairs = self.terms.iter().flat_map(|a| other.terms.iter().map(move |b| (a, b)));
        Sum::of(pairs.map(|(a, b)| {
            let mut product: Product = a.0.iter().chain(&b.0).copied().collect();
            product.sort();
            (product, a.1.wrapping_mul(b.1))
        }))
    }

    /// With `replace`'s sum in the place of each unknown.
    pub fn substitute(&self, mut replace: impl FnMut(Value) -> Option<Sum>) -> Option<Sum> {
        self.terms.iter().try_fold(Sum::default(), |all, (product, factor)| {
            let term =
                product.iter().try_fold(Sum::number(*factor), |term, &it| Some(term.times(&replace(it)?)))?;
            Some(all.plus(&term))
        })
    }

    /// With each factor as a signed number of 32 bits.
    pub fn wrapped(&self) -> Sum {
        self.map_factors(|factor| (factor as i32).into())
    }

    pub(crate) fn map_factors(&self, map: impl Fn(i64) -> i64) -> Sum {
        Sum::of(self.terms.iter().map(|(product, factor)| (product.clone(), map(*factor))))
    }

    fn trailing_zeros(&self) -> u32 {
        self.terms.iter().map(|term| term.1.trailing_zeros()).min().unwrap_or(64)
    }

    /// In the source's names, with no spaces.
    pub fn text(&self, kernel: &Kernel) -> String {
        let mut text = String::new();
        let constant = self.terms.iter().filter(|term| term.0.is_empty());
        for (product, factor) in self.terms().iter().chain(constant) {
            let number =
                (factor.unsigned_abs() != 1 || product.is_empty()).then(|| factor.unsigned_abs().to_string());
            let parts: Vec<String> =
                number.into_iter().chain(product.iter().map(|&it| kernel.name_of(it))).collect();
            _ = write!(text, "{}{}", if *factor < 0 { '-' } else { '+' }, parts.join("*"));
        }
        if text.is_empty() { "0".into() } else { text.trim_start_matches('+').into() }
    }
}

/// A sum that has a value's lowest `bits`.
#[derive(Clone)]
struct Expansion {
    sum: Sum,
    bits: u32,
}

/// The sum for each value of a kernel.
#[derive(Default)]
pub struct Sums(Vec<Option<Expansion>>);

impl Sums {
    pub fn new(kernel: &Kernel, cfg: &Cfg) -> Sums {
        Sums::up_to_degree(kernel, cfg, HIGHEST_DEGREE)
    }

    /// In these, a product of two unknowns is an unknown of its own.
    pub fn linear(kernel: &Kernel, cfg: &Cfg) -> Sums {
        Sums::up_to_degree(kernel, cfg, 1)
    }

    fn up_to_degree(kernel: &Kernel, cfg: &Cfg, degree: usize) -> Sums {
        let mut sums = Sums(vec![None; kernel.insts.len()]);
        for value in kernel.values_in_order(cfg) {
            let is_simple = |it: &Expansion| {
                let terms = it.sum.terms();
                it.bits >= 32 && terms.len() <= MOST_TERMS && terms.iter().all(|it| it.0.len() <= degree)
            };
            sums.0[value.0 as usize] = sums.expand(kernel, value).filter(is_simple);
        }
        sums
    }

    pub fn of(&self, value: Value) -> Sum {
        self.0[value.0 as usize].as_ref().map_or_else(|| Sum::unknown(value), |it| it.sum.wrapped())
    }

    fn expand(&self, kernel: &Kernel, value: Value) -> Option<Expansion> {
        let is_long = |it: Value| matches!(kernel[it].ty, Type::Int(32..=64) | Type::Ptr(_));
        let width = kernel[value].ty.bits();
        let of = |operand: Value| {
            let unknown = || Expansion { sum: Sum::unknown(operand), bits: kernel[operand].ty.bits() };
            self.0[operand.0 as usize].clone().unwrap_or_else(unknown)
        };
        let both = |a: Value, b: Value, combine: fn(&Sum, &Sum) -> Sum| {
            let (a, b) = (of(a), of(b));
            Expansion { sum: combine(&a.sum, &b.sum), bits: a.bits.min(b.bits) }
        };
        let Expansion { sum, bits } = match kernel[value].op {
            _ if !is_long(value) => return None,
            Op::Const(number) => Expansion { sum: Sum::number(signed(number, width) as i64), bits: width },
            Op::Cast(Cast::Trunc | Cast::ZExt | Cast::SExt | Cast::Bits, from) if is_long(from) => of(from),
            Op::Offset(a, b) | Op::Binary(Binary::Add, a, b, _) => both(a, b, Sum::plus),
            Op::Binary(Binary::Sub, a, b, _) => both(a, b, Sum::minus),
            Op::Binary(Binary::Mul, a, b, _) if kernel.constant(b).is_none() => both(a, b, Sum::times),
            Op::Binary(binary, a, b, _) => {
                with_constant(binary, of(a), signed(kernel.constant(b)?, width) as i64)?
            }
            _ => return None,
        };
        Some(Expansion { sum, bits: bits.min(width) })
    }
}

fn with_constant(binary: Binary, Expansion { sum, bits }: Expansion, number: i64) -> Option<Expansion> {
    let zeros = sum.trailing_zeros().min(bits).min(63);
    let amount = u32::try_from(number).ok().filter(|&by| by < 64);
    let (sum, bits) = match binary {
        Binary::Mul => (sum.times(&Sum::number(number)), bits + number.trailing_zeros()),
        Binary::Shl => (sum.times(&Sum::number(1 << amount?)), bits + amount?),
        // LLVM extends an `int` by moving it to the top of 64 bits and back.
        Binary::LShr | Binary::AShr if amount? <= zeros => {
            (sum.map_factors(|it| it >> number), bits - amount?)
        }
        Binary::And => (sum, bits.min((number | !(-1 << zeros)).trailing_ones())),
        Binary::Or if number >> zeros == 0 => (sum.plus(&Sum::number(number)), bits),
        Binary::Xor if number == -1 => (Sum::number(-1).minus(&sum), bits),
        _ => return None,
    };
    Some(Expansion { sum, bits })
}

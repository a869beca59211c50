//! What is known of integers and addresses as whole numbers, given that arithmetic may wrap around.

use std::num::ParseIntError;
use std::ops::Range;

use num_integer::Integer;
use serde::{Deserialize, Serialize};

use crate::{Binary, Cast, Cfg, Kernel, NoWrap, Op, Value, signed};

/// The whole numbers that leave `rest` when divided by `modulus`. A modulus of 0 leaves `rest` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Residue {
    pub modulus: i128,
    pub rest: i128,
}

/// As in `12n+4`.
impl From<Residue> for String {
    fn from(Residue { modulus, rest }: Residue) -> String {
        format!("{modulus}n{rest:+}")
    }
}

impl TryFrom<String> for Residue {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Residue, ParseIntError> {
        let (modulus, rest) = text.split_once('n').unwrap_or(("0", &text));
        Ok(Residue { modulus: modulus.parse()?, rest: rest.parse()? })
    }
}

impl Residue {
    pub const ANY: Residue = Residue { modulus: 1, rest: 0 };

    fn exactly(rest: i128) -> Residue {
        Residue { modulus: 0, rest }
    }

    /// The same numbers and more: those that differ from them by a multiple of `step`.
    fn or_steps_of(self, step: i128) -> Residue {
        match self.modulus.gcd(&step) {
            0 => self,
            modulus => Residue { modulus, rest: self.rest.rem_euclid(modulus) },
        }
    }

    pub fn plus(self, constant: i64) -> Residue {
        Residue { rest: self.rest + i128::from(constant), ..self }.or_steps_of(0)
    }

    /// Whether one of them leaves a remainder in this range when divided by `divisor`.
    pub fn may_be_in(self, remainders: Range<u32>, divisor: u32) -> bool {
        let Residue { modulus, rest } = self.or_steps_of(divisor.into());
        (rest - i128::from(remainders.start)).rem_euclid(modulus) < remainders.len() as i128
    }

    fn sum(self, other: Residue) -> Option<Residue> {
        Some(Residue { rest: self.rest.checked_add(other.rest)?, ..self }.or_steps_of(other.modulus))
    }

    fn product(self, other: Residue) -> Option<Residue> {
        let modulus = self.modulus.checked_mul(other.modulus.gcd(&other.rest))?;
        let rest = self.rest.checked_mul(other.rest)?;
        Some(Residue { modulus, rest }.or_steps_of(other.modulus.checked_mul(self.rest)?))
    }

    fn is_small(&self) -> bool {
        self.modulus.max(self.rest.abs()) <= u64::MAX.into()
    }
}

/// A value's bits read in both ways.
#[derive(Clone, Copy)]
struct Readings {
    signed: Residue,
    unsigned: Residue,
}

impl Readings {
    fn alike(residue: Residue) -> Readings {
        Readings { signed: residue, unsigned: residue }
    }
}

/// A pointer counts as its offset in what it points into.
pub struct Wrapping {
    readings: Vec<Readings>,
    /// The bits that each value needs as a signed number, before any wraps around.
    needed_bits: Vec<u32>,
    may_wrap: Vec<bool>,
}

impl Wrapping {
    pub fn new(kernel: &Kernel, cfg: &Cfg) -> Wrapping {
        let count = kernel.insts.len();
        let mut this = Wrapping {
            readings: vec![Readings::alike(Residue::ANY); count],
            needed_bits: kernel.insts.iter().map(|inst| inst.ty.bits()).collect(),
            may_wrap: vec![false; count],
        };
        let mut users = vec![Vec::new(); count];
        for value in kernel.values_in_order(cfg) {
            this.needed_bits[value.0 as usize] = this.bits_needed_by(kernel, value);
            if let Some(readings) = this.derive(kernel, value) {
                this.readings[value.0 as usize] = readings;
            }
            kernel[value].op.operands().iter().for_each(|operand| users[operand.0 as usize].push(value));
        }
        let mut pending: Vec<Value> = kernel.values().filter(|&it| this.wraps(kernel, it)).collect();
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut this.may_wrap[value.0 as usize], true) {
                pending.extend(&users[value.0 as usize]);
            }
        }
        this
    }

    /// Of the value as a signed number.
    pub fn residue(&self, value: Value) -> Residue {
        self.readings[value.0 as usize].signed
    }

    /// Whether any arithmetic that it comes from may have wrapped around.
    pub fn may_wrap(&self, value: Value) -> bool {
        self.may_wrap[value.0 as usize]
    }

    fn derive(&self, kernel: &Kernel, value: Value) -> Option<Readings> {
        let bits = Some(kernel[value].ty.bits()).filter(|bits| (1..=64).contains(bits))?;
        let of = |operand: Value| self.readings[operand.0 as usize];
        let wrapped = |residue: Residue| residue.or_steps_of(1 << bits);
        let amount = |operand: Value| kernel.constant(operand).filter(|&by| by < bits.into());
        let readings = match kernel[value].op {
            Op::Const(number) => Readings {
                signed: Residue::exactly(signed(number, bits)),
                unsigned: Residue::exactly(number as i128),
            },
            Op::Variable(_) => Readings::alike(Residue::exactly(0)),
            Op::Offset(base, bytes) => Readings::alike(of(base).signed.sum(of(bytes).signed)?),
            Op::Cast(Cast::ZExt, from) => Readings::alike(of(from).unsigned),
            Op::Cast(Cast::SExt, from) => {
                Readings { signed: of(from).signed, unsigned: wrapped(of(from).signed) }
            }
            Op::Cast(Cast::Trunc, from) => Readings::alike(wrapped(of(from).signed)),
            Op::Binary(Binary::And, a, mask, _) => {
                let mask = kernel.constant(mask).filter(|&mask| mask != 0)? as i128;
                let low = wrapped(of(a).signed);
                let modulus = low.modulus.max(1 << mask.trailing_zeros());
                Readings::alike(Residue { modulus, rest: low.rest & mask })
            }
            Op::Binary(Binary::LShr | Binary::AShr, a, by, _) => {
                let (low, by) = (wrapped(of(a).signed), amount(by)?);
                Readings::alike(Residue { modulus: (low.modulus >> by).max(1), rest: low.rest >> by })
            }
            Op::Binary(binary, a, b, no_wrap) => {
                let result = |a: Residue, second: Residue, is_exact: bool| {
                    let whole = match binary {
                        Binary::Add => a.sum(second),
                        Binary::Sub => a.sum(Residue { rest: -second.rest, ..second }),
                        Binary::Mul => a.product(second),
                        Binary::Shl => a.product(Residue::exactly(1 << amount(b)?)),
                        _ => None,
                    }?;
                    Some(if is_exact { whole } else { wrapped(whole) })
                };
                Readings {
                    signed: result(of(a).signed, of(b).signed, no_wrap.signed || self.fits(kernel, value))?,
                    unsigned: result(of(a).unsigned, of(b).unsigned, no_wrap.unsigned)?,
                }
            }
            _ => return None,
        };
        (readings.signed.is_small() && readings.unsigned.is_small()).then_some(readings)
    }

    fn bits_needed_by(&self, kernel: &Kernel, value: Value) -> u32 {
        let bits = kernel[value].ty.bits();
        let of = |operand: Value| self.needed_bits[operand.0 as usize].min(kernel[operand].ty.bits());
        match kernel[value].op {
            Op::Const(number) => 129 - signed(number, bits).unsigned_abs().leading_zeros(),
            Op::Cast(Cast::SExt, from) => of(from),
            Op::Cast(Cast::ZExt, from) => kernel[from].ty.bits() + 1,
            Op::Binary(Binary::Add | Binary::Sub, a, b, _) => of(a).max(of(b)) + 1,
            Op::Binary(Binary::Mul, a, b, _) => of(a) + of(b),
            Op::Binary(Binary::Shl, a, b, _) => {
                of(a) + kernel.constant(b).map_or(bits, |by| by.min(128) as u32)
            }
            _ => bits,
        }
    }

    fn fits(&self, kernel: &Kernel, value: Value) -> bool {
        self.needed_bits[value.0 as usize] <= kernel[value].ty.bits()
    }

    fn wraps(&self, kernel: &Kernel, value: Value) -> bool {
        match kernel[value].op {
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, _, _, no_wrap) => {
                no_wrap == NoWrap::default() && !self.fits(kernel, value)
            }
            Op::Binary(Binary::And | Binary::Xor, ..) | Op::Cast(Cast::Trunc, _) => true,
            _ => false,
        }
    }
}

//! OpenCL C's scalar and vector types.

use std::fmt;

use anyhow::{Result, anyhow, ensure};
use gatecl_bitstreams::ArgType;
use half::f16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub kind: Kind,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl Number {
    pub fn whole(self) -> Option<i128> {
        match self {
            Number::Int(value) => Some(value),
            Number::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Number::Int(value) => value as f64,
            Number::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Int(value) => write!(f, "{value}"),
            Number::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl Scalar {
    pub const BYTE: Scalar = Scalar { kind: Kind::Unsigned, bytes: 1 };

    /// The least and the greatest value of an integer type.
    pub fn limits(self) -> [i128; 2] {
        let count = 1 << (8 * self.bytes);
        if self.kind == Kind::Signed { [-count / 2, count / 2 - 1] } else { [0, count - 1] }
    }

    /// The number in the form that [`Scalar::bits`] takes, if the type holds it.
    pub fn admit(self, number: Number) -> Result<Number> {
        if self.kind == Kind::Float {
            let stays_finite = self.value(self.bits(number)).float().is_finite();
            ensure!(stays_finite || !number.float().is_finite(), "{number} is too large for a {self}");
            return Ok(Number::Float(number.float()));
        }
        let [least, most] = self.limits();
        let whole = number.whole().filter(|it| (least..=most).contains(it));
        whole.map(Number::Int).ok_or_else(|| {
            anyhow!("{number} is no `{self}`, which holds whole numbers from {least} to {most}")
        })
    }

    /// Floats round to nearest, and integers wrap.
    pub fn bits(self, number: Number) -> u64 {
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => f16::from_f64(number.float()).to_bits().into(),
            (Kind::Float, 4) => (number.float() as f32).to_bits().into(),
            (Kind::Float, _) => number.float().to_bits(),
            _ => number.whole().unwrap_or_default() as u64,
        }
    }

    pub fn value(self, bits: u64) -> Number {
        let spare = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (Kind::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Float(f64::from_bits(bits)),
            (Kind::Signed, _) => Number::Int(((bits << spare) as i64 >> spare).into()),
            (Kind::Unsigned, _) => Number::Int(bits.into()),
        }
    }

    /// With the fewest digits that tell it from its neighbours.
    pub fn show(self, bits: u64) -> String {
        match self.value(bits) {
            Number::Float(value) if self.bytes < 8 => format!("{:?}", value as f32),
            number => number.to_string(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.bytes.ilog2() as usize;
        match self.kind {
            Kind::Float => f.write_str(["", "half", "float", "double"][size]),
            kind => {
                let sign = if kind == Kind::Unsigned { "u" } else { "" };
                write!(f, "{sign}{}", ["char", "short", "int", "long"][size])
            }
        }
    }
}

impl Element {
    /// A type such as `uchar4`, or what a pointer to one points at.
    pub fn named(name: &str) -> Option<Element> {
        let size = |name: &str| ArgType { name: name.into(), ..ArgType::default() }.built_in_size();
        let name = name.strip_suffix('*').unwrap_or(name);
        let scalar = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let kind = match scalar {
            "half" | "float" | "double" => Kind::Float,
            _ if scalar.starts_with('u') => Kind::Unsigned,
            _ => Kind::Signed,
        };
        let scalar_bytes = size(name).and(size(scalar))? as usize;
        let lanes = name[scalar.len()..].parse().unwrap_or(1);
        Some(Element { scalar: Scalar { kind, bytes: scalar_bytes }, lanes })
    }

    /// A vector of three has the room of four.
    pub fn bytes(self) -> usize {
        self.scalar.bytes * self.lanes.next_power_of_two()
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.scalar.fmt(f).and_then(|()| if self.lanes > 1 { write!(f, "{}", self.lanes) } else { Ok(()) })
    }
}

//! Reads `tables.txt`, and makes tables in LUTs.

use gatecl_netlist::{Bits, Circuit, Op, Signal};

use crate::fixed::Fixed;

const TABLES: &str = include_str!("tables.txt");

/// An entry's bits after the point, and its lines.
fn entry(name: &str) -> (i32, impl Iterator<Item = &'static str>) {
    let mut lines = TABLES.lines();
    let point = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
    (point.expect("the tables have it"), lines.map_while(|line| line.strip_prefix(' ')))
}

/// The coefficients' bits after the point, and for each power its coefficient in each segment.
pub fn coefficients(name: &str) -> (i32, Vec<Vec<i128>>) {
    let (point, lines) = entry(name);
    let number = |digits| i128::from_str_radix(digits, 16).expect("the tables are in hex");
    (point, lines.map(|line| line.split(' ').map(number).collect()).collect())
}

#[derive(Clone, Copy)]
pub struct Constant {
    digits: &'static [u8],
    point: i32,
}

impl Constant {
    pub fn named(name: &str) -> Constant {
        let (point, mut lines) = entry(name);
        Constant { digits: lines.next().expect("a constant has a line").as_bytes(), point }
    }

    fn bit(self, weight: i32) -> bool {
        let Ok(place) = usize::try_from(weight + self.point) else { return false };
        let digit = self.digits.iter().nth_back(place / 4).and_then(|&it| char::from(it).to_digit(16));
        digit.unwrap_or(0) >> (place % 4) & 1 == 1
    }

    /// Its bits of the weights from `low` up to `high`.
    pub fn between(self, low: i32, high: i32) -> i128 {
        (low..high).rev().fold(0, |bits, weight| 2 * bits + i128::from(self.bit(weight)))
    }

    /// With bits from `low` up. It is below 4.
    pub fn fixed(self, circuit: &Circuit, low: i32) -> Fixed<'_> {
        let bits = self.between(low, 2);
        Fixed::unsigned(circuit.constant(bits.ilog2() + 1, bits as u128), low)
    }
}

/// The low `width` bits of the entry at `index`, or 0 past the last.
pub fn look_up<'c>(entries: &[i128], width: u32, index: Signal<'c>) -> Signal<'c> {
    // The simulator loads whole bytes.
    let stride = width.next_power_of_two().max(8);
    let bits = entries.iter().flat_map(|entry| (0..stride).map(move |at| at < width && entry >> at & 1 == 1));
    let table = index.circuit.op(Op::Const(Bits::from_iter(bits)), stride << index.width(), &[]);
    table.extract(index, stride, width)
}

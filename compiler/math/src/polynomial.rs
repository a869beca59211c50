//! Piecewise polynomials, by Horner's scheme. Each step has only the bits that its coefficients need.

use crate::fixed::{Fixed, top_bit};
use crate::float::Format;
use crate::tables::{coefficients, look_up};

const SEGMENT_BITS: i32 = 6;
/// What truncating a product can add to a step, or take from it, in units of its last place.
const SLACK: i128 = 4;

/// The width that holds all these numbers, and whether it is signed.
fn shape(numbers: impl Iterator<Item = i128> + Clone) -> (u32, bool) {
    let signed = numbers.clone().any(|it| it < 0);
    let bits = numbers.map(|it| 128 - (it ^ it >> 127).leading_zeros()).max().unwrap_or(0);
    ((bits + u32::from(signed)).max(1), signed)
}

/// The table's function of `u`, which is from 0 to 1.
pub fn polynomial<'c>(name: &str, format: Format, u: Fixed<'c>) -> Fixed<'c> {
    let (point, powers) = coefficients(&format!("{name}.f{}", format.width()));
    let segment = u.between(-SEGMENT_BITS, 0).named("segment");
    // From -1 to 1 over the segment.
    let within = u.between(u.low, -SEGMENT_BITS);
    let z = within.circuit.concat(&[within.resize(within.width() - 1), !top_bit(within)]);
    let z = Fixed::signed(z, 1 - z.width() as i32).named("within_segment");

    let mut sum: Option<Fixed<'c>> = None;
    // For each segment, the most that the higher powers add.
    let mut reaches = vec![0; powers[0].len()];
    for (power, entries) in powers.iter().enumerate().rev() {
        let (width, signed) = shape(entries.iter().copied());
        let coefficient = Fixed { bits: look_up(entries, width, segment), low: -point, signed };
        let coefficient = coefficient.named(&format!("coefficient{power}"));
        let ends = entries.iter().zip(&reaches).flat_map(|(entry, reach)| [entry - reach, entry + reach]);
        let (width, signed) = shape(ends);
        let whole = sum.map_or(coefficient, |sum| coefficient + z.times(sum, -point).cut(-point));
        sum = Some(Fixed { bits: whole.between(-point, width as i32 - point), low: -point, signed });
        reaches.iter_mut().zip(entries).for_each(|(reach, entry)| *reach += entry.abs() + SLACK);
    }
    sum.expect("a polynomial has terms").named("polynomial")
}

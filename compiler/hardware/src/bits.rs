//! Arithmetic on widths.

/// The bits that hold every number up to `most`; at least one.
pub fn bits_for(most: u32) -> u32 {
    most.max(1).ilog2() + 1
}

/// The bits of an index into `count` things; at least one.
pub fn index_bits(count: u32) -> u32 {
    bits_for(count.saturating_sub(1))
}

/// The largest power of two that divides `number`, up to `most`.
pub fn alignment_of(number: u32, most: u32) -> u32 {
    1 << (number | most).trailing_zeros()
}

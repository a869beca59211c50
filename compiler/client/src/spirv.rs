//! The outline of a SPIR-V module, which the runtime and the worker each edit a little.

use std::ops::Range;

pub const MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
pub const HEADER_WORDS: usize = 5;
pub const OP_TYPE_INT: u32 = 21;
pub const OP_TYPE_FLOAT: u32 = 22;

/// The module's words, and those of each instruction, if they add up to its length.
pub fn outline(bytes: &[u8]) -> Option<(Vec<u32>, Vec<Range<usize>>)> {
    let (words, []) = bytes.as_chunks() else { return None };
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let (mut instructions, mut at) = (Vec::new(), HEADER_WORDS);
    while let Some(length @ 1..) = words.get(at).map(|first| (first >> 16) as usize) {
        instructions.push(at..at + length);
        at += length;
    }
    (at == words.len() && !instructions.is_empty()).then_some((words, instructions))
}

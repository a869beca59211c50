//! Constants of any width.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The low `width` bits of a word, from 1 to 64.
#[inline]
pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// An unsigned number. Its width is that of the net or step that holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bits(SmallVec<[u64; 2]>);

impl Bits {
    /// From words with the least significant first.
    pub fn from_words(words: &[u64]) -> Bits {
        let used = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        Bits(SmallVec::from_slice(&words[..used]))
    }

    pub fn from_le_bytes(bytes: &[u8]) -> Bits {
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        Bits::from_words(&bytes.chunks(8).map(word).collect::<Vec<_>>())
    }

    pub fn ones(width: u32) -> Bits {
        Bits((0..width).step_by(64).map(|low| mask((width - low).min(64))).collect())
    }

    /// Least significant first, without leading zero words.
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bit(&self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 == 1
    }

    /// The fewest bits that hold it.
    pub fn length(&self) -> u32 {
        self.0.last().map_or(0, |top| self.0.len() as u32 * 64 - top.leading_zeros())
    }

    pub fn count_ones(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Decoded bytes may also break the rule against leading zero words.
    pub(crate) fn fits(&self, width: u32) -> bool {
        self.0.len() <= width.div_ceil(64) as usize && self.0.last() != Some(&0) && self.length() <= width
    }
}

impl From<u128> for Bits {
    fn from(value: u128) -> Bits {
        Bits::from_words(&[value as u64, (value >> 64) as u64])
    }
}

/// Least significant first.
impl FromIterator<bool> for Bits {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Bits {
        let mut words = Vec::new();
        for (index, bit) in bits.into_iter().enumerate() {
            words.resize(index / 64 + 1, 0);
            words[index / 64] |= u64::from(bit) << (index % 64);
        }
        Bits::from_words(&words)
    }
}

impl fmt::LowerHex for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((top, rest)) = self.0.split_last() else { return f.write_str("0") };
        write!(f, "{top:x}")?;
        rest.iter().rev().try_for_each(|word| write!(f, "{word:016x}"))
    }
}

//! Constants of any width.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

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
        Bits((0..width).step_by(64).map(|low| u64::MAX >> (64 - (width - low).min(64))).collect())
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
}

impl From<u128> for Bits {
    fn from(value: u128) -> Bits {
        Bits::from_words(&[value as u64, (value >> 64) as u64])
    }
}

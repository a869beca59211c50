//! How many bytes the memory moves in a cycle, for all of a design's ports together.

use gatecl_boards::Memory as Timing;

/// A memory with banks has a budget for each, which reads and writes share. Any other has one for each direction.
pub struct Bandwidth {
    bytes_per_cycle: u64,
    /// The bits of an address within its bank.
    bank_bits: Option<u32>,
    /// When each budget is free again, in bytes since cycle 0.
    free_at: [u64; 32],
}

/// An index of a budget.
#[derive(Clone, Copy)]
pub struct Path(usize);

impl Bandwidth {
    pub fn new(timing: &Timing) -> Bandwidth {
        Bandwidth {
            bytes_per_cycle: timing.banks.map_or(timing.beat_bytes(), |it| it.bytes_per_cycle.into()),
            bank_bits: timing.banks.map(|_| timing.bank_bytes().ilog2()),
            free_at: [0; _],
        }
    }

    #[inline]
    pub fn path(&self, address: u64, writes: bool) -> Path {
        Path(self.bank_bits.map_or(writes.into(), |bits| (address >> bits) as usize % self.free_at.len()))
    }

    #[inline]
    pub fn is_free(&self, path: Path, cycle: u64) -> bool {
        self.free_at[path.0] < (cycle + 1) * self.bytes_per_cycle
    }

    #[inline]
    pub fn take(&mut self, path: Path, cycle: u64, bytes: usize) {
        self.free_at[path.0] = self.free_at[path.0].max(cycle * self.bytes_per_cycle) + bytes as u64;
    }
}

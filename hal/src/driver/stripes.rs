//! Where a buffer's bytes lie when they are striped over several pieces of a board's memory.

use std::ops::Range;

use gatecl_bitstreams::Stripes;

use crate::{AddressRange, Board, DeviceAddress, Result};

/// One piece for each port. A buffer that is not striped has one.
pub(super) struct Pieces {
    pub starts: Vec<DeviceAddress>,
    /// Of each.
    pub size: u64,
    /// The bytes that go to a piece before the next has its turn.
    stripe: u64,
}

impl Pieces {
    /// With no piece yet, for a buffer of this size.
    pub fn new(stripes: Option<Stripes>, bytes: u64) -> Self {
        let (ports, stripe) = stripes.map_or((1, bytes), |it| (it.ports, it.bytes.into()));
        Self { starts: Vec::new(), size: bytes / u64::from(ports), stripe }
    }

    fn count(&self) -> u64 {
        self.starts.len() as u64
    }

    pub fn ranges(&self) -> impl Iterator<Item = AddressRange> {
        self.starts.iter().map(|&start| AddressRange { start, size: self.size })
    }

    /// What a pointer's register holds for this offset of the buffer.
    pub fn pointer(&self, offset: u64) -> DeviceAddress {
        DeviceAddress(self.starts[0].0 * self.count() + offset)
    }

    /// How many of the bytes before this offset of the buffer lie in a piece.
    fn before(&self, piece: u64, offset: u64) -> u64 {
        let round = self.stripe * self.count();
        offset / round * self.stripe + (offset % round).saturating_sub(piece * self.stripe).min(self.stripe)
    }

    /// The offset in the buffer of a byte of a piece, or of one past its end.
    pub fn offset_of(&self, piece: u64, at: u64) -> u64 {
        (at / self.stripe * self.count() + piece) * self.stripe + at % self.stripe
    }

    /// Each piece's share of these bytes of the buffer.
    pub fn shares(&self, bytes: Range<u64>) -> impl Iterator<Item = (u64, AddressRange)> {
        (0..).zip(&self.starts).filter_map(move |(piece, &start)| {
            let (first, end) = (self.before(piece, bytes.start), self.before(piece, bytes.end));
            (first < end).then_some((piece, AddressRange { start: start + first, size: end - first }))
        })
    }

    /// Gives each run of a share, as its place there and its place among bytes that start at `offset` of the buffer.
    fn runs(
        &self,
        piece: u64,
        share: AddressRange,
        offset: u64,
        mut each: impl FnMut(Range<usize>, Range<usize>),
    ) {
        let (first, mut done) = (share.start.0 - self.starts[piece as usize].0, 0);
        while done < share.size {
            let length = (self.stripe - (first + done) % self.stripe).min(share.size - done);
            let place = |start: u64| start as usize..(start + length) as usize;
            each(place(done), place(self.offset_of(piece, first + done) - offset));
            done += length;
        }
    }

    pub fn read(&self, board: &mut dyn Board, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if let [start] = self.starts[..] {
            return board.read_memory(start + offset, bytes);
        }
        for (piece, share) in self.shares(offset..offset + bytes.len() as u64) {
            let mut own = vec![0; share.size as usize];
            board.read_memory(share.start, &mut own)?;
            self.runs(piece, share, offset, |from, to| bytes[to].copy_from_slice(&own[from]));
        }
        Ok(())
    }

    pub fn write(&self, board: &mut dyn Board, offset: u64, bytes: &[u8]) -> Result<()> {
        if let [start] = self.starts[..] {
            return board.write_memory(start + offset, bytes);
        }
        for (piece, share) in self.shares(offset..offset + bytes.len() as u64) {
            let mut own = vec![0; share.size as usize];
            self.runs(piece, share, offset, |to, from| own[to].copy_from_slice(&bytes[from]));
            board.write_memory(share.start, &own)?;
        }
        Ok(())
    }
}

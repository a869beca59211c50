//! Gives buffers their places on a board whose designs decide where those can be.
//!
//! The rest of the driver knows a buffer by an address of its own making. Its bytes stay on the host until a
//! launch needs them, and return there on their way to another place.

use std::collections::BTreeMap;

use gatecl_bitstreams::Stripes;

use super::stripes::Pieces;
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, Grant, Result};

/// Pieces start a page, and an empty one lies before each.
const PAGE_BYTES: u64 = 4096;

/// Where a launch needs one of its buffers.
#[derive(Clone, PartialEq)]
pub(super) struct Need {
    pub buffer: DeviceAddress,
    /// It lies in one of these.
    pub within: Vec<AddressRange>,
}

enum Home {
    Host(Vec<u8>),
    Board(Pieces),
}

struct Entry {
    home: Home,
    /// The one that the program asks for.
    bank: Option<u32>,
}

pub(super) struct Placement {
    memory: AddressRange,
    banks: Vec<AddressRange>,
    buffers: BTreeMap<DeviceAddress, Entry>,
    /// Those of every buffer on the board.
    stripes: Option<Stripes>,
    /// The size of each piece on the board, by its start.
    taken: BTreeMap<DeviceAddress, u64>,
    /// The bytes in each bank.
    loads: Vec<u64>,
    /// Whether a place is zeroed when its buffer leaves.
    pub scrubs: bool,
}

impl Placement {
    pub fn new(board: &BoardInfo) -> Self {
        let (memory, count) = (board.memory, u64::from(board.spec.memory.bank_count()));
        let size = memory.size / count;
        let banks = (0..count).map(|at| AddressRange { start: memory.start + at * size, size }).collect();
        let (buffers, stripes, taken, scrubs) = Default::default();
        Self { memory, banks, buffers, stripes, taken, loads: vec![0; count as usize], scrubs }
    }

    pub fn add(&mut self, range: AddressRange, bank: Option<u32>) {
        self.buffers.insert(range.start, Entry { home: Home::Host(vec![0; range.size as usize]), bank });
    }

    pub fn remove(&mut self, board: &mut dyn Board, buffer: DeviceAddress) {
        if let Some(Entry { home: Home::Board(pieces), .. }) = self.buffers.remove(&buffer) {
            self.release(board, &pieces);
        }
    }

    /// The buffer that holds an address, and the offset in it.
    fn find(&mut self, address: DeviceAddress) -> (&mut Home, u64) {
        let (start, entry) = self.buffers.range_mut(..=address).next_back().expect("it lies in a buffer");
        (&mut entry.home, address.0 - start.0)
    }

    pub fn read(&mut self, board: &mut dyn Board, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        match self.find(address) {
            (Home::Host(all), offset) => bytes.copy_from_slice(&all[offset as usize..][..bytes.len()]),
            (Home::Board(pieces), offset) => pieces.read(board, offset, bytes)?,
        }
        Ok(())
    }

    pub fn write(&mut self, board: &mut dyn Board, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        match self.find(address) {
            (Home::Host(all), offset) => all[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            (Home::Board(pieces), offset) => pieces.write(board, offset, bytes)?,
        }
        Ok(())
    }

    fn placed(&mut self, address: DeviceAddress) -> (&Pieces, u64) {
        let (Home::Board(pieces), offset) = self.find(address) else {
            unreachable!("its launch has placed it")
        };
        (pieces, offset)
    }

    pub fn pointer(&mut self, address: DeviceAddress) -> DeviceAddress {
        let (pieces, offset) = self.placed(address);
        pieces.pointer(offset)
    }

    pub fn grants(&mut self, Grant { range, writable }: Grant) -> Vec<Grant> {
        let (pieces, offset) = self.placed(range.start);
        pieces.shares(offset..offset + range.size).map(|(_, range)| Grant { range, writable }).collect()
    }

    /// The driver's own address for one on the board, counted from the nearest piece of these buffers below it.
    pub fn known_as<'a>(
        &self,
        address: DeviceAddress,
        needs: impl Iterator<Item = &'a Need>,
    ) -> DeviceAddress {
        let below = needs.filter_map(|need| {
            let Home::Board(pieces) = &self.buffers.get(&need.buffer)?.home else { return None };
            let (piece, start) = (0..).zip(&pieces.starts).filter(|it| *it.1 <= address).last()?;
            Some((*start, need.buffer + pieces.offset_of(piece, address.0 - start.0)))
        });
        below.max().map_or(address, |it| it.1)
    }

    /// Puts a launch's buffers where it needs them. Those of `running` launches stay where they are.
    pub fn arrange(
        &mut self,
        board: &mut dyn Board,
        stripes: Option<Stripes>,
        needs: &[Need],
        running: &[&Need],
    ) -> Result<()> {
        if stripes != self.stripes {
            self.clear_board(board, &[])?;
            self.stripes = stripes;
        }
        match needs.iter().try_for_each(|need| self.place(board, need)) {
            Err(error) if error.kind == ErrorKind::OutOfMemory => self.clear_board(board, running)?,
            placed => return placed,
        }
        // Those that have the least choice go first.
        let mut needs: Vec<_> = needs.iter().collect();
        needs.sort_by_key(|need| need.within.iter().map(|it| it.size).sum::<u64>());
        needs.into_iter().try_for_each(|need| self.place(board, need))
    }

    /// Brings all buffers but these back to the host.
    pub fn clear_board(&mut self, board: &mut dyn Board, kept: &[&Need]) -> Result<()> {
        let leaving = self.buffers.keys().copied().filter(|&it| kept.iter().all(|need| need.buffer != it));
        leaving.collect::<Vec<_>>().into_iter().try_for_each(|buffer| self.evict(board, buffer))
    }

    fn evict(&mut self, board: &mut dyn Board, buffer: DeviceAddress) -> Result<()> {
        let (home, _) = self.find(buffer);
        let Home::Board(pieces) = home else { return Ok(()) };
        let mut bytes = vec![0; pieces.size as usize * pieces.starts.len()];
        pieces.read(board, 0, &mut bytes)?;
        if let Home::Board(pieces) = std::mem::replace(home, Home::Host(bytes)) {
            self.release(board, &pieces);
        }
        Ok(())
    }

    fn release(&mut self, board: &mut dyn Board, pieces: &Pieces) {
        for range in pieces.ranges() {
            if self.scrubs {
                _ = board.write_memory(range.start, &vec![0; range.size as usize]);
            }
            board.reclaim(range);
            self.taken.remove(&range.start);
            *self.load_at(range.start) -= range.size;
        }
    }

    fn load_at(&mut self, address: DeviceAddress) -> &mut u64 {
        let bank = self.banks.iter().position(|bank| bank.contains(address));
        &mut self.loads[bank.unwrap_or(0)]
    }

    fn place(&mut self, board: &mut dyn Board, need: &Need) -> Result<()> {
        if let Home::Board(pieces) = &self.buffers[&need.buffer].home {
            if pieces.ranges().all(|piece| need.within.iter().any(|it| it.holds(&piece))) {
                return Ok(());
            }
            self.evict(board, need.buffer)?;
        }
        let Entry { home: Home::Host(bytes), bank } = &self.buffers[&need.buffer] else {
            unreachable!("it has left")
        };
        let (mut pieces, bank) = (Pieces::new(self.stripes, bytes.len() as u64), *bank);
        let placed =
            self.take_pieces(board, &mut pieces, need, bank).and_then(|()| match self.find(need.buffer) {
                (Home::Host(bytes), _) => pieces.write(board, 0, bytes),
                _ => Ok(()),
            });
        match placed {
            Ok(()) => *self.find(need.buffer).0 = Home::Board(pieces),
            Err(_) => self.release(board, &pieces),
        }
        placed
    }

    fn take_pieces(
        &mut self,
        board: &mut dyn Board,
        pieces: &mut Pieces,
        need: &Need,
        bank: Option<u32>,
    ) -> Result<()> {
        let Some(Stripes { ports, distance, .. }) = self.stripes else {
            let start = self.take(board, &self.choices(need, bank), pieces.size)?;
            pieces.starts.push(start);
            return Ok(());
        };
        for port in 0..u64::from(ports) {
            let part = AddressRange { start: DeviceAddress(port * distance), size: distance };
            pieces.starts.push(self.take(board, &[part], pieces.size)?);
            if pieces.starts[port as usize] != pieces.starts[0] + port * distance {
                return Err(ErrorKind::Unavailable.because(
                    "the stripes of a buffer lie at different offsets of their banks: does another process use the card?",
                ));
            }
        }
        Ok(())
    }

    /// The bank that was asked for, then the emptiest, and then whatever spans several.
    fn choices(&self, need: &Need, asked: Option<u32>) -> Vec<AddressRange> {
        let mut order: Vec<usize> = (0..self.banks.len()).collect();
        order.sort_by_key(|&at| (asked.map(|it| it as usize % self.banks.len()) != Some(at), self.loads[at]));
        let within = |bank: AddressRange| need.within.iter().filter_map(move |it| it.common(&bank));
        order.into_iter().map(|at| self.banks[at]).chain([self.memory]).flat_map(within).collect()
    }

    fn take(&mut self, board: &mut dyn Board, choices: &[AddressRange], size: u64) -> Result<DeviceAddress> {
        for &within in choices {
            let start = match (board.find_room(within, size), self.first_gap(within, size)) {
                (Some(Err(error)), _) if error.kind == ErrorKind::OutOfMemory => continue,
                (Some(found), _) => found?,
                (None, Some(start)) => board.provide(AddressRange { start, size }).map(|_| start)?,
                (None, None) => continue,
            };
            self.taken.insert(start, size);
            *self.load_at(start) += size;
            return Ok(start);
        }
        let name = &board.info().name;
        Err(ErrorKind::OutOfMemory
            .because(format!("{name} has no room for {size} bytes in the banks that the kernel reaches")))
    }

    fn first_gap(&self, within: AddressRange, size: u64) -> Option<DeviceAddress> {
        let after = |end: DeviceAddress| DeviceAddress(end.0.next_multiple_of(PAGE_BYTES) + PAGE_BYTES);
        let reaching_in = self.taken.range(..within.start).next_back().map(|(&start, &size)| start + size);
        let mut start = after(within.start.max(reaching_in.unwrap_or(within.start)));
        for (&other, &bytes) in self.taken.range(within.start..within.end()) {
            if after(start + size) <= other {
                break;
            }
            start = after(other + bytes);
        }
        within.holds(&AddressRange { start, size }).then_some(start)
    }
}

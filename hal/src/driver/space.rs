//! A board's memory, as buffers with addresses.

use std::ptr::NonNull;

use super::allocator::Allocator;
use super::placement::Placement;
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, Result};

pub(super) struct Space {
    pub allocator: Allocator,
    /// Without it, the allocator's addresses are the board's.
    pub placement: Option<Placement>,
    scrubs: bool,
}

impl Space {
    pub fn new(board: &BoardInfo, alignment: u64) -> Self {
        let placement = board.places_late().then(|| Placement::new(board));
        Self { allocator: Allocator::new(board.memory, alignment), placement, scrubs: false }
    }

    /// From now on, the next user of an address finds nothing of the last one's.
    pub fn scrub(&mut self) {
        self.scrubs = true;
        self.placement.iter_mut().for_each(|it| it.scrubs = true);
    }

    /// Also gives where the host sees the buffer, if it does.
    pub fn take(
        &mut self,
        board: &mut dyn Board,
        size: u64,
        bank: Option<u32>,
    ) -> Result<(AddressRange, Option<NonNull<u8>>)> {
        let range = self.allocator.take(size).ok_or_else(|| {
            let (name, free) = (&board.info().name, self.allocator.largest_free());
            ErrorKind::OutOfMemory
                .because(format!("{name} has room for a buffer of {free} bytes, not of {size}"))
        })?;
        if let Some(placement) = &mut self.placement {
            placement.add(range, bank);
            return Ok((range, None));
        }
        let mapped = board.provide(range).inspect_err(|_| self.allocator.give_back(range))?;
        // Memory that a change of design wipes is touched only under the board's lock.
        Ok((range, mapped.filter(|_| !board.info().configure_wipes_memory)))
    }

    pub fn give_back(&mut self, board: &mut dyn Board, range: AddressRange) {
        self.allocator.give_back(range);
        if let Some(placement) = &mut self.placement {
            return placement.remove(board, range.start);
        }
        if self.scrubs {
            _ = board.write_memory(range.start, &vec![0; range.size as usize]);
        }
        board.reclaim(range);
    }

    pub fn read(&mut self, board: &mut dyn Board, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        match &mut self.placement {
            Some(placement) => placement.read(board, address, bytes),
            None => board.read_memory(address, bytes),
        }
    }

    pub fn write(&mut self, board: &mut dyn Board, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        match &mut self.placement {
            Some(placement) => placement.write(board, address, bytes),
            None => board.write_memory(address, bytes),
        }
    }

    /// Keeps the buffers through a change of design.
    pub fn keep_through(
        &mut self,
        board: &mut dyn Board,
        configure: impl FnOnce(&mut dyn Board) -> Result<()>,
    ) -> Result<()> {
        let mut saved = Vec::new();
        match &mut self.placement {
            _ if !board.info().configure_wipes_memory => {}
            Some(placement) => placement.clear_board(board, &[])?,
            None => {
                for range in self.allocator.taken() {
                    let mut bytes = vec![0; range.size as usize];
                    board.read_memory(range.start, &mut bytes)?;
                    saved.push((range.start, bytes));
                }
            }
        }
        let configured = configure(board);
        configured.and(saved.iter().try_for_each(|(address, bytes)| board.write_memory(*address, bytes)))
    }
}

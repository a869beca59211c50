//! A board that is opened only when it is first used. Every OpenCL program lists the devices, and most want another.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::Binary;

use crate::{AddressRange, Board, BoardInfo, DeviceAddress, LaunchScope, Result, Wake};

pub(super) struct Deferred {
    info: BoardInfo,
    opened: Option<Box<dyn Board>>,
    listed: Instant,
}

impl Deferred {
    pub fn new(info: BoardInfo) -> Self {
        Self { info, opened: None, listed: Instant::now() }
    }

    /// One that cannot be opened is tried again at the next use.
    fn board(&mut self) -> Result<&mut dyn Board> {
        let board = self.opened.take().map_or_else(|| super::open(self.info.spec.clone()), Ok)?;
        Ok(&mut **self.opened.insert(board))
    }
}

impl Board for Deferred {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        self.board()?.configure(binary)
    }

    fn starts_configured(&mut self) -> bool {
        self.board().is_ok_and(|it| it.starts_configured())
    }

    fn reset(&mut self) -> Result<()> {
        self.board()?.reset()
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        self.board()?.read_register(offset)
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.board()?.write_register(offset, value)
    }

    fn provide(&mut self, range: AddressRange) -> Result<Option<NonNull<u8>>> {
        self.board()?.provide(range)
    }

    fn find_room(&mut self, within: AddressRange, size: u64) -> Option<Result<DeviceAddress>> {
        self.board().map_or_else(|error| Some(Err(error)), |board| board.find_room(within, size))
    }

    fn reclaim(&mut self, range: AddressRange) {
        self.opened.iter_mut().for_each(|it| it.reclaim(range));
    }

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        self.board()?.read_memory(address, bytes)
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        self.board()?.write_memory(address, bytes)
    }

    fn begin_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        self.board()?.begin_launch(launch)
    }

    fn end_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        self.board()?.end_launch(launch)
    }

    fn wait_interrupt(&mut self, budget: Duration) -> Result<Wake> {
        self.board()?.wait_interrupt(budget)
    }

    fn now(&self) -> u64 {
        self.listed.elapsed().as_nanos() as u64
    }
}

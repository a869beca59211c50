//! The registers of a card's shell, however they are reached.

use std::time::{Duration, Instant};

use gatecl_boards::card;

use super::unavailable;
use crate::{DeviceAddress, Error, Result, Wake};

/// How long a shell may take over a command.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
pub(super) const POLL: Duration = Duration::from_micros(50);

pub(super) fn lost(board: &str) -> Error {
    unavailable(format!("the board `{board}` is lost: its registers read all ones"))
}

/// Asks until there is an answer, or `patience` has passed.
pub(super) fn await_some<T>(
    patience: Duration,
    mut ask: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let began = Instant::now();
    loop {
        match ask()? {
            None if began.elapsed() < patience => std::thread::sleep(POLL),
            answer => return Ok(answer),
        }
    }
}

pub(super) trait Shell {
    fn board(&self) -> &str;

    fn get(&self, offset: u32) -> Result<u32>;

    fn set(&self, offset: u32, value: u32) -> Result<()>;

    fn check_identity(&self) -> Result<()> {
        let (found, magic) = (self.get(card::IDENTITY)?, card::MAGIC);
        let refusal = || unavailable(format!("its shell's first register reads {found:#x}, not {magic:#x}"));
        (found == magic).then_some(()).ok_or_else(refusal)
    }

    fn status(&self) -> Result<u32> {
        Some(self.get(card::STATUS)?).filter(|&status| status != u32::MAX).ok_or_else(|| lost(self.board()))
    }

    /// Gives the status once the command is done.
    fn command(&self, command: u32) -> Result<u32> {
        self.set(card::COMMAND, command)?;
        let done = await_some(PATIENCE, || Ok(Some(self.status()?).filter(|it| it & card::BUSY == 0)))?;
        done.ok_or_else(|| unavailable("the board's shell stays busy"))
    }

    /// Stops the design's kernels, whoever started them.
    fn reset(&self) -> Result<()> {
        self.command(card::RESET).map(drop)
    }

    fn pending(&self) -> Result<Option<Wake>> {
        let status = self.status()?;
        if status & card::STRAY != 0 {
            let [low, high] = [0, 4].map(|at| self.get(card::STRAY_ADDRESS + at).map(u64::from));
            let (address, write) = (DeviceAddress(high? << 32 | low?), status & card::STRAY_WRITE != 0);
            return Ok(Some(Wake::Stray { address, write }));
        }
        Ok((status & card::INTERRUPT != 0).then_some(Wake::Interrupt))
    }
}

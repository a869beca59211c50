//! A board whose registers are mapped into the process, whether by VFIO or by UIO.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::Binary;
use gatecl_boards::{Load, card};

use super::window::Window;
use super::{loading, offset_in, unavailable};
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

/// How long the shell may take over a command.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_micros(100);
/// Vitis's global interrupt enable, which has one bit, and so never reads as all ones.
const KNOWN_REGISTER: u32 = 0x04;

/// What differs between the two kinds: the interrupt and the memory. Offsets are checked by the caller.
pub(super) trait Attachment: Send + 'static {
    /// Whether an interrupt came within `limit`.
    fn wait(&mut self, limit: Duration) -> Result<bool>;

    /// Zeroes a range, and gives where the host may use it in place.
    fn provide(&mut self, offset: usize, size: usize) -> Result<Option<NonNull<u8>>>;

    fn reclaim(&mut self, _offset: usize, _size: usize) {}

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()>;

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()>;

    fn grant(&mut self, _launch: &LaunchScope) -> Result<()> {
        Ok(())
    }

    fn revoke(&mut self, _launch: &LaunchScope) -> Result<()> {
        Ok(())
    }

    /// Restores what loading a design from outside may have disturbed.
    fn reattach(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(super) struct Mapped<A> {
    info: BoardInfo,
    control: Window,
    shell: Option<Window>,
    attachment: A,
    load: Load,
    /// For a board without a shell, which is reset by loading its design again.
    design: Option<Arc<Binary>>,
    opened: Instant,
}

impl<A: Attachment> Mapped<A> {
    pub fn new(
        info: BoardInfo,
        control: Window,
        shell: Option<Window>,
        attachment: A,
        load: &Load,
    ) -> Result<Self> {
        let identity = |shell: &Window| {
            shell.holds_register(card::STRAY_ADDRESS + 4).then(|| shell.register(card::IDENTITY))
        };
        if let Some(found) = shell.as_ref().map(identity).filter(|&it| it != Some(card::MAGIC)) {
            let (found, magic) = (found.unwrap_or(0), card::MAGIC);
            return Err(unavailable(format!("its shell's first register reads {found:#x}, not {magic:#x}")));
        }
        Ok(Self {
            info,
            control,
            shell,
            attachment,
            load: load.clone(),
            design: None,
            opened: Instant::now(),
        })
    }

    fn lost(&self) -> crate::Error {
        unavailable(format!("the board `{}` is lost: its registers read all ones", self.info.spec.name))
    }

    fn status(&self, shell: &Window) -> Result<u32> {
        Some(shell.register(card::STATUS)).filter(|&status| status != u32::MAX).ok_or_else(|| self.lost())
    }

    /// An absent device reads as all ones, which a design's register may also hold.
    fn check_presence(&self) -> Result<()> {
        match &self.shell {
            Some(shell) => self.status(shell).map(drop),
            None if self.design.is_some() && self.control.register(KNOWN_REGISTER) == u32::MAX => {
                Err(self.lost())
            }
            None => Ok(()),
        }
    }

    /// Gives the status once the command is done.
    fn command(&self, shell: &Window, command: u32) -> Result<u32> {
        let began = Instant::now();
        shell.set_register(card::COMMAND, command);
        loop {
            match self.status(shell)? {
                status if status & card::BUSY == 0 => return Ok(status),
                _ if began.elapsed() > PATIENCE => return Err(unavailable("the board's shell stays busy")),
                _ => std::thread::sleep(POLL),
            }
        }
    }

    fn checked(&self, offset: u32) -> Result<u32> {
        let size = self.control.size();
        let refusal =
            || format!("the board's control port has {size:#x} bytes, and no register at {offset:#x}");
        Some(offset)
            .filter(|&it| self.control.holds_register(it))
            .ok_or_else(|| ErrorKind::Fault.because(refusal()))
    }

    fn pending(&self, shell: &Window) -> Result<Option<Wake>> {
        let status = self.status(shell)?;
        if status & card::STRAY != 0 {
            let [low, high] = [0, 4].map(|at| u64::from(shell.register(card::STRAY_ADDRESS + at)));
            let (address, write) = (DeviceAddress(high << 32 | low), status & card::STRAY_WRITE != 0);
            return Ok(Some(Wake::Stray { address, write }));
        }
        Ok((status & card::INTERRUPT != 0).then_some(Wake::Interrupt))
    }
}

impl<A: Attachment> Board for Mapped<A> {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        self.design = None;
        match (&self.load, &self.shell) {
            (Load::Port, Some(shell)) => {
                let words = loading::words(binary)?;
                self.command(shell, card::BEGIN_LOAD)?;
                words.for_each(|word| shell.set_register(card::BITSTREAM, word));
                if self.command(shell, card::END_LOAD)? & card::CONFIGURED == 0 {
                    return Err(unavailable("the board's configuration port refused the bitstream"));
                }
            }
            (load, _) => loading::load(load, binary).and_then(|()| self.attachment.reattach())?,
        }
        self.design = Some(binary.clone());
        self.shell.iter().try_for_each(|shell| self.command(shell, card::RESET).map(drop))
    }

    /// Without a shell to ask, a read of an empty FPGA can hang an SoC's bus.
    fn starts_configured(&mut self) -> bool {
        self.shell.as_ref().is_some_and(|shell| self.status(shell).is_ok_and(|it| it & card::CONFIGURED != 0))
    }

    fn reset(&mut self) -> Result<()> {
        match (&self.shell, self.design.clone()) {
            (Some(shell), _) => self.command(shell, card::RESET).map(drop),
            (None, _) if self.load == Load::Preloaded => {
                Err(unavailable("a preloaded board with no shell cannot be reset"))
            }
            (None, design) => design.map_or(Ok(()), |design| self.configure(&design)),
        }
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        match self.control.register(self.checked(offset)?) {
            u32::MAX => self.check_presence().map(|()| u32::MAX),
            value => Ok(value),
        }
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.checked(offset).map(|offset| self.control.set_register(offset, value))
    }

    fn provide(&mut self, range: AddressRange) -> Result<Option<NonNull<u8>>> {
        self.attachment.provide(offset_in(self.info.memory, range.start, range.size)?, range.size as usize)
    }

    fn reclaim(&mut self, range: AddressRange) {
        if let Ok(offset) = offset_in(self.info.memory, range.start, range.size) {
            self.attachment.reclaim(offset, range.size as usize);
        }
    }

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        self.attachment.read(offset_in(self.info.memory, address, bytes.len() as u64)?, bytes)?;
        self.check_presence()
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        self.attachment.write(offset_in(self.info.memory, address, bytes.len() as u64)?, bytes)
    }

    fn begin_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        self.attachment.grant(launch)
    }

    fn end_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        self.attachment.revoke(launch)
    }

    /// A message marks only the line's rise, so the shell's status has the last word.
    fn wait_interrupt(&mut self, budget: Duration) -> Result<Wake> {
        if let Some(wake) = self.shell.as_ref().map(|shell| self.pending(shell)).transpose()?.flatten() {
            return Ok(wake);
        }
        let interrupted = self.attachment.wait(budget)?;
        match &self.shell {
            Some(shell) => Ok(self.pending(shell)?.unwrap_or(Wake::BudgetSpent)),
            None if interrupted => Ok(Wake::Interrupt),
            None => self.check_presence().map(|()| Wake::BudgetSpent),
        }
    }

    fn now(&self) -> u64 {
        self.opened.elapsed().as_nanos() as u64
    }
}

//! A board whose registers are mapped into the process, whether by VFIO or by UIO.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::control::{CONTROL, GLOBAL_INTERRUPT_ENABLE};
use gatecl_bitstreams::{Binary, Manifest};
use gatecl_boards::{Load, card};

use super::shell::{PATIENCE, Shell, await_some, lost};
use super::window::Window;
use super::{loading, offset_in, unavailable};
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

/// With no shell to ask, the kernels themselves are asked this often, in case an interrupt was lost.
const LOOK_ANYWAY: Duration = Duration::from_millis(20);
/// The bit of `CONTROL` that stays set while a kernel runs.
const STARTED: u32 = 1;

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

pub(super) struct MappedShell {
    pub registers: Window,
    pub board: String,
    /// Whether it is gatecl's top, which each bitstream must then bring along.
    pub is_in_bitstream: bool,
}

impl Shell for MappedShell {
    fn board(&self) -> &str {
        &self.board
    }

    fn get(&self, offset: u32) -> Result<u32> {
        let small = || unavailable(format!("its shell has no register at {offset:#x}"));
        self.registers.holds_register(offset).then(|| self.registers.register(offset)).ok_or_else(small)
    }

    fn set(&self, offset: u32, value: u32) -> Result<()> {
        self.registers.set_register(offset, value);
        Ok(())
    }
}

pub(super) struct Mapped<A> {
    info: BoardInfo,
    control: Window,
    shell: Option<MappedShell>,
    attachment: A,
    load: Load,
    /// For a board without a shell, which is reset by loading its design again.
    design: Option<Arc<Binary>>,
    opened: Instant,
    /// When the driver was last told to look at its kernels.
    looked: Instant,
}

impl<A: Attachment> Mapped<A> {
    pub fn new(
        info: BoardInfo,
        control: Window,
        shell: Option<MappedShell>,
        attachment: A,
        load: &Load,
    ) -> Result<Self> {
        if let Some(shell) = &shell {
            shell.check_identity()?;
            shell.get(card::STRAY_ADDRESS + 4)?;
            // Linux stops no UIO device when its program dies, and a card may outlast a reset of its function.
            shell.reset()?;
        }
        let now = Instant::now();
        Ok(Self {
            info,
            control,
            shell,
            attachment,
            load: load.clone(),
            design: None,
            opened: now,
            looked: now,
        })
    }

    /// An absent device reads as all ones, which a design's register may also hold. The global enable has one bit.
    fn check_presence(&self) -> Result<()> {
        match &self.shell {
            Some(shell) => shell.status().map(drop),
            None if self.design.is_some() && self.control.register(GLOBAL_INTERRUPT_ENABLE) == u32::MAX => {
                Err(lost(&self.info.spec.name))
            }
            None => Ok(()),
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

    /// Ends what an earlier program left running in a design that nothing can reset.
    fn stop_kernels(&mut self, manifest: &Manifest) -> Result<()> {
        let hash = manifest.hardware.as_ref().and_then(|it| it.hash_offset.zip(it.hash));
        if hash.is_some_and(|(offset, hash)| self.read_register(offset) != Ok(hash)) {
            return Ok(());
        }
        for kernel in &manifest.kernels {
            if self.read_register(kernel.base + CONTROL)? & STARTED != 0 {
                kernel.stop.map(|offset| self.write_register(kernel.base + offset, 1)).transpose()?;
                let ends = || Ok((self.read_register(kernel.base + CONTROL)? & STARTED == 0).then_some(()));
                let runs_on =
                    || unavailable(format!("an earlier program's launch of `{}` still runs", kernel.name));
                await_some(PATIENCE, ends)?.ok_or_else(runs_on)?;
            }
        }
        Ok(())
    }
}

impl<A: Attachment> Board for Mapped<A> {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        let has_top = binary.manifest().hardware.as_ref().is_some_and(|it| it.shell);
        if self.shell.as_ref().is_some_and(|it| it.is_in_bitstream)
            && !has_top
            && self.load != Load::Preloaded
        {
            return Err(ErrorKind::InvalidBinary.because(format!(
                "`{}` is set up for gatecl's top, which this bitstream lacks: make it with `gatecl build`, \
                 or load the bitstream's own overlay",
                self.info.spec.name
            )));
        }
        self.design = None;
        match (&self.load, &self.shell) {
            (Load::Port, Some(shell)) => {
                let words = loading::words(binary)?;
                shell.command(card::BEGIN_LOAD)?;
                words.for_each(|word| shell.registers.set_register(card::BITSTREAM, word));
                if shell.command(card::END_LOAD)? & card::CONFIGURED == 0 {
                    return Err(unavailable("the board's configuration port refused the bitstream"));
                }
            }
            (Load::Preloaded, None) => self.stop_kernels(binary.manifest())?,
            (load, _) => loading::load(load, binary).and_then(|()| self.attachment.reattach())?,
        }
        self.design = Some(binary.clone());
        self.shell.iter().try_for_each(|shell| shell.check_identity().and_then(|()| shell.reset()))
    }

    /// Without a shell to ask, a read of an empty FPGA can hang an SoC's bus.
    fn starts_configured(&mut self) -> bool {
        self.shell.as_ref().is_some_and(|shell| shell.status().is_ok_and(|it| it & card::CONFIGURED != 0))
    }

    fn reset(&mut self) -> Result<()> {
        match (&self.shell, self.design.clone()) {
            (Some(shell), _) => shell.reset(),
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
        if let Some(wake) = self.shell.as_ref().map(Shell::pending).transpose()?.flatten() {
            return Ok(wake);
        }
        let interrupted = self.attachment.wait(budget)?;
        match &self.shell {
            Some(shell) => Ok(shell.pending()?.unwrap_or(Wake::BudgetSpent)),
            None if interrupted || self.looked.elapsed() > LOOK_ANYWAY => {
                self.looked = Instant::now();
                Ok(Wake::Interrupt)
            }
            None => self.check_presence().map(|()| Wake::BudgetSpent),
        }
    }

    fn now(&self) -> u64 {
        self.opened.elapsed().as_nanos() as u64
    }
}

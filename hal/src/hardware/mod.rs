//! The back ends that reach real boards.

mod connection;
mod deferred;
mod dma;
mod ethernet;
mod loading;
pub mod locate;
mod mapped;
mod memory;
mod serial;
mod session;
mod shell;
mod shelled;
mod uio;
mod vfio;
mod window;
mod xrt;

use std::fmt::Display;
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use gatecl_bitstreams::Section;
use gatecl_boards::{BoardSpec, Link};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::unistd::{SysconfVar, sysconf};

use crate::{AddressRange, Board, BoardInfo, DeviceAddress, Error, ErrorKind, Result};

/// Opens a board through its link.
pub fn open(spec: BoardSpec) -> Result<Box<dyn Board>> {
    let refusal = cannot(format!("open the board `{}`", spec.name));
    let opened = match spec.link.clone() {
        Some(Link::Vfio(link)) => vfio::open(spec, &link).map(|board| Box::new(board) as _),
        Some(Link::Uio(link)) => uio::open(spec, &link).map(|board| Box::new(board) as _),
        Some(Link::Xrt(link)) => xrt::open(spec, &link).map(|board| Box::new(board) as _),
        Some(link) => shelled::open(spec, &link).map(|board| Box::new(board) as _),
        None => Err(unavailable("its file has no [link] table")),
    };
    opened.map_err(refusal)
}

/// The same, but until it is used it is only found: not opened, locked, reset or spoken to.
pub fn find(spec: BoardSpec) -> Result<Box<dyn Board>> {
    let refusal = cannot(format!("open the board `{}`", spec.name));
    let info = match spec.link.clone() {
        Some(Link::Vfio(link)) => vfio::info(spec, &link),
        Some(Link::Xrt(link)) => xrt::info(spec, &link),
        Some(Link::Uio(link)) => uio::info(spec, &link),
        Some(link) => locate::place(&link).map(|_| shelled::info(spec, &link)),
        None => return open(spec),
    };
    info.map(|it| Box::new(deferred::Deferred::new(it)) as _).map_err(refusal)
}

fn describe(spec: BoardSpec, memory: AddressRange) -> BoardInfo {
    let name = format!("gatecl {}", spec.name);
    BoardInfo {
        name,
        spec,
        takes: Section::Bitstream,
        memory,
        enforces_ranges: true,
        configure_wipes_memory: false,
        memory_needs_design: false,
    }
}

fn page_bytes() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux has a page size") as u64
}

fn from_zero(size: u64) -> AddressRange {
    AddressRange { start: DeviceAddress(0), size }
}

/// The offset of `size` bytes at `address` in a board's memory.
fn offset_in(memory: AddressRange, address: DeviceAddress, size: u64) -> Result<usize> {
    let offset = address.0.checked_sub(memory.start.0).filter(|it| it.saturating_add(size) <= memory.size);
    let refusal = || format!("{size} bytes at {address} lie outside the board's memory");
    offset.map(|it| it as usize).ok_or_else(|| ErrorKind::InvalidWork.because(refusal()))
}

fn unavailable(cause: impl ToString) -> Error {
    ErrorKind::Unavailable.because(cause)
}

fn cannot<E: Display>(what: impl Display) -> impl FnOnce(E) -> Error {
    move |error| unavailable(format!("cannot {what}: {error}"))
}

fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(cannot(format!("read {}", path.display())))?;
    Ok(text.trim().into())
}

/// A number as sysfs shows it.
fn read_number(path: &Path) -> Result<u64> {
    let text = read_text(path)?;
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16));
    number.map_err(cannot(format!("read {}", path.display())))
}

fn write_text(path: &Path, text: impl Display) -> Result<()> {
    std::fs::write(path, text.to_string()).map_err(cannot(format!("write {}", path.display())))
}

fn open_file(path: &Path) -> Result<File> {
    let file = File::options().read(true).write(true).custom_flags(nix::libc::O_NOCTTY).open(path);
    file.map_err(cannot(format!("open {}", path.display())))
}

/// The lock lasts as long as the file is open, so it ends with its process.
fn lock(file: File) -> Result<File> {
    file.try_lock().map(|()| file).map_err(|_| in_use())
}

fn in_use() -> Error {
    unavailable("another process uses it; gatecld lets several share a board")
}

/// Whether there is something to read within `limit`. A signal ends the wait early.
fn is_readable(file: BorrowedFd, limit: Duration) -> Result<bool> {
    match ppoll(&mut [PollFd::new(file, PollFlags::POLLIN)], Some(limit.into()), None) {
        Err(Errno::EINTR) => Ok(false),
        ready => ready.map(|count| count > 0).map_err(cannot("wait for the board")),
    }
}

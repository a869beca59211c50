//! Memory that one client shares with the daemon, through which its buffers' bytes travel.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use gatecl_hal::HostBytes;
use memmap2::{MmapOptions, MmapRaw};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::PIECE_BYTES;

/// Slots of one piece each. The client fills one while the daemon empties another.
#[derive(Clone)]
pub struct Staging(Arc<MmapRaw>);

impl Staging {
    pub const SLOTS: usize = 8;
    const BYTES: usize = Self::SLOTS * PIECE_BYTES;

    /// The daemon's side. The size is sealed, so the client cannot take pages from under the daemon.
    pub fn create() -> io::Result<(Self, OwnedFd)> {
        let file =
            File::from(memfd_create("gatecl-staging", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        file.set_len(Self::BYTES as u64)?;
        fcntl(
            &file,
            FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL),
        )?;
        let descriptor = file.into();
        Ok((Self::map(&descriptor)?, descriptor))
    }

    pub fn map(descriptor: &OwnedFd) -> io::Result<Self> {
        Ok(Self(Arc::new(MmapOptions::new().len(Self::BYTES).map_raw(descriptor)?)))
    }

    pub fn slot(&self, index: usize) -> Option<HostBytes> {
        // SAFETY: the slot lies within the mapping, which it keeps alive. Its bytes are only ever copied.
        let slot = || unsafe { HostBytes::borrowed(self.0.as_ptr().add(index * PIECE_BYTES), PIECE_BYTES) };
        (index < Self::SLOTS).then(|| slot().owned_by(self.0.clone()))
    }
}

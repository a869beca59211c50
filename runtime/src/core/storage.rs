//! The bytes of a buffer, which may have a copy on the host and one on each device.
//!
//! Each copy knows which of its bytes are current, so bytes move only when they are needed, and two
//! devices may write different sub-buffers at once. Bytes that are current nowhere were never written.

use std::ops::Range;

use gatecl_hal::{Buffer, HostBytes, Shape, Slice, Work};
use parking_lot::Mutex;
use rangemap::RangeSet;

use super::host::{HostBlock, HostPointer};
use super::platform::Device;
use crate::edge::Ref;
use crate::error::Result;

pub struct Storage {
    pub size: usize,
    /// The bytes past the end that a kernel may use, where a device has a copy of its own.
    pub slack: usize,
    // Before `host`, so that devices let go of the host's bytes before those are freed.
    copies: Mutex<Copies>,
    host: HostBlock,
}

#[derive(Default)]
struct Copies {
    current_on_host: RangeSet<usize>,
    on_devices: Vec<DeviceCopy>,
}

struct DeviceCopy {
    device: Ref<Device>,
    buffer: Buffer,
    /// `None` where the device works on the host's copy itself.
    current: Option<RangeSet<usize>>,
}

fn lent(start: HostPointer, length: usize) -> HostBytes {
    // SAFETY: a `HostPointer` outlives the command or the storage that holds it, and so the device's use.
    unsafe { HostBytes::borrowed(start.get(), length) }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

fn covers(set: &RangeSet<usize>, bytes: &Range<usize>) -> bool {
    set.get(&bytes.start).is_some_and(|run| run.end >= bytes.end)
}

impl DeviceCopy {
    fn read(&self, bytes: &Range<usize>, to: HostPointer) -> Result<()> {
        let shape = Shape::linear(bytes.start as u64, 0, bytes.len() as u64);
        self.device.work(Work::Read { from: self.buffer.clone(), to: lent(to, bytes.len()), shape }).map(drop)
    }

    fn write(&self, bytes: &Range<usize>, from: HostPointer) -> Result<()> {
        let shape = Shape::linear(0, bytes.start as u64, bytes.len() as u64);
        self.device
            .work(Work::Write { from: lent(from, bytes.len()), to: self.buffer.clone(), shape })
            .map(drop)
    }
}

impl Copies {
    fn bring_to_host(&mut self, host: HostPointer, bytes: &Range<usize>) -> Result<()> {
        for copy in &self.on_devices {
            let Some(current) = &copy.current else { continue };
            for gap in self.current_on_host.gaps(bytes).collect::<Vec<_>>() {
                for run in current.overlapping(&gap).map(|run| overlap(run, &gap)) {
                    copy.read(&run, host.at(run.start))?;
                    self.current_on_host.insert(run);
                }
            }
        }
        Ok(())
    }

    /// Notes that only one copy has these bytes now: a device's own, or else the host's.
    fn changed(&mut self, device: Option<&Ref<Device>>, bytes: Range<usize>) {
        let mut on_host = true;
        for copy in self.on_devices.iter_mut().filter(|_| !bytes.is_empty()) {
            match &mut copy.current {
                Some(current) if Some(&copy.device) == device => {
                    current.insert(bytes.clone());
                    on_host = false;
                }
                Some(current) => current.remove(bytes.clone()),
                None => {}
            }
        }
        if !on_host {
            self.current_on_host.remove(bytes);
        } else if !bytes.is_empty() && !covers(&self.current_on_host, &bytes) {
            self.current_on_host.insert(bytes);
        }
    }
}

impl Storage {
    /// In the application's memory, if it lends some.
    pub fn new(size: usize, borrowed: Option<HostPointer>) -> Result<Storage> {
        let host =
            borrowed.map_or_else(|| HostBlock::zeroed(size), |start| Ok(HostBlock::borrowed(start)))?;
        Ok(Storage { size, slack: 0, copies: Mutex::default(), host })
    }

    /// The start of the host's copy.
    pub fn host(&self) -> HostPointer {
        self.host.start
    }

    /// The index of the device's copy, which is made when it is first needed.
    fn copy_on(&self, copies: &mut Copies, device: &Ref<Device>) -> Result<usize> {
        if let Some(index) = copies.on_devices.iter().position(|copy| copy.device == *device) {
            return Ok(index);
        }
        let (buffer, current) = match device.adopt(lent(self.host(), self.size)) {
            Some(buffer) => (buffer, None),
            None => (device.allocate((self.size + self.slack) as u64)?, Some(RangeSet::new())),
        };
        copies.on_devices.push(DeviceCopy { device: device.clone(), buffer, current });
        Ok(copies.on_devices.len() - 1)
    }

    pub fn bring_to_host(&self, bytes: Range<usize>) -> Result<()> {
        self.copies.lock().bring_to_host(self.host(), &bytes)
    }

    pub fn bring_to(&self, device: &Ref<Device>, bytes: Range<usize>) -> Result<Slice> {
        let copies = &mut *self.copies.lock();
        let index = self.copy_on(copies, device)?;
        match &copies.on_devices[index].current {
            None => copies.bring_to_host(self.host(), &bytes)?,
            Some(current) => {
                for gap in current.gaps(&bytes).collect::<Vec<_>>() {
                    copies.bring_to_host(self.host(), &gap)?;
                    let copy = &mut copies.on_devices[index];
                    for run in copies.current_on_host.overlapping(&gap).map(|run| overlap(run, &gap)) {
                        copy.write(&run, self.host().at(run.start))?;
                    }
                    copy.current.get_or_insert_default().insert(gap);
                }
            }
        }
        let buffer = copies.on_devices[index].buffer.clone();
        Ok(Slice { buffer, offset: bytes.start as u64, size: bytes.len() as u64 })
    }

    pub fn changed_on_host(&self, bytes: Range<usize>) {
        self.copies.lock().changed(None, bytes);
    }

    pub fn changed_on(&self, device: &Ref<Device>, bytes: Range<usize>) {
        self.copies.lock().changed(Some(device), bytes);
    }

    /// Reads straight from a device where the host's copy is behind.
    pub fn read(&self, bytes: Range<usize>, to: HostPointer) -> Result<()> {
        let mut copies = self.copies.lock();
        let has_all =
            |copy: &&DeviceCopy| copy.current.as_ref().is_some_and(|current| covers(current, &bytes));
        if let Some(copy) =
            copies.on_devices.iter().find(has_all).filter(|_| !covers(&copies.current_on_host, &bytes))
        {
            return copy.read(&bytes, to);
        }
        copies.bring_to_host(self.host(), &bytes)?;
        drop(copies);
        to.copy_from(self.host().at(bytes.start), bytes.len());
        Ok(())
    }

    /// Writes straight to the copy that `device` uses.
    pub fn write(&self, device: &Ref<Device>, bytes: Range<usize>, from: HostPointer) -> Result<()> {
        let mut copies = self.copies.lock();
        let index = self.copy_on(&mut copies, device)?;
        let copy = &copies.on_devices[index];
        if copy.current.is_some() {
            copy.write(&bytes, from)?;
        } else {
            parking_lot::MutexGuard::unlocked(&mut copies, || {
                self.host().at(bytes.start).copy_from(from, bytes.len())
            });
        }
        copies.changed(Some(device), bytes);
        Ok(())
    }
}

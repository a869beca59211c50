//! Which copy of a buffer has which changes. All changes pass through the host's copy.

use std::ops::Range;

use gatecl_hal::{Buffer, Slice};
use rangemap::RangeSet;

use super::device_copy::{DeviceCopy, include, lent};
use super::writers::Writers;
use crate::core::host::HostPointer;
use crate::core::platform::Device;
use crate::core::transfer::{Layout, Region};
use crate::edge::Ref;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    /// An index into `Copies::on_devices`.
    Device(usize),
}

pub struct Copies {
    host: HostPointer,
    size: usize,
    /// What a new copy needs. All other bytes are zero in every copy.
    ever_changed: RangeSet<usize>,
    host_writers: Writers,
    /// The devices that work on the host's copy itself.
    adopted: Vec<(Ref<Device>, Buffer)>,
    on_devices: Vec<DeviceCopy>,
}

impl Copies {
    pub fn new(host: HostPointer, size: usize) -> Copies {
        let (ever_changed, host_writers, adopted, on_devices) = Default::default();
        Copies { host, size, ever_changed, host_writers, adopted, on_devices }
    }

    pub fn has_device_copies(&self) -> bool {
        !self.on_devices.is_empty()
    }

    /// Where a device finds the bytes. Its copy is made when it is first needed.
    pub fn slice_on(
        &mut self,
        device: &Ref<Device>,
        bytes: &Range<usize>,
        slack: usize,
        bank: Option<u32>,
    ) -> Result<(Place, Slice)> {
        let (place, buffer) = if let Some((_, buffer)) = self.adopted.iter().find(|it| it.0 == *device) {
            (Place::Host, buffer.clone())
        } else if let Some(index) = self.on_devices.iter().position(|copy| copy.device == *device) {
            (Place::Device(index), self.on_devices[index].buffer.clone())
        } else if let Some(buffer) = device.adopt(lent(self.host, self.size)) {
            self.adopted.push((device.clone(), buffer.clone()));
            (Place::Host, buffer)
        } else {
            let buffer = device.allocate_in((self.size + slack) as u64, bank)?;
            self.on_devices.push(DeviceCopy::new(device, &buffer, self.host, self.ever_changed.clone()));
            (Place::Device(self.on_devices.len() - 1), buffer)
        };
        Ok((place, Slice { buffer, offset: bytes.start as u64, size: bytes.len() as u64 }))
    }

    /// Gives one copy all the finished changes of these bytes.
    pub fn bring_to(&mut self, place: Place, bytes: &Range<usize>) -> Result<()> {
        let Place::Device(index) = place else {
            return self.on_devices.iter_mut().try_for_each(|copy| copy.send_to_host(bytes));
        };
        for run in self.on_devices[index].behind_within(bytes) {
            self.bring_to(Place::Host, &run)?;
            self.on_devices[index].take_from_host(&run)?;
        }
        Ok(())
    }

    /// Brings the bytes to a copy that will be changed, and prepares to merge where another is too.
    pub fn begin_writing(&mut self, place: Place, bytes: &Range<usize>) -> Result<()> {
        let mut contested = RangeSet::new();
        for index in (0..self.on_devices.len()).filter(|&index| place != Place::Device(index)) {
            for run in self.on_devices[index].being_changed(bytes) {
                self.bring_to(Place::Host, &run)?;
                self.on_devices[index].keep_ancestor_of_running(&run)?;
                contested.insert(run);
            }
        }
        if let Place::Device(index) = place {
            contested.extend(self.host_writers.within(bytes));
            contested.iter().try_for_each(|run| self.on_devices[index].keep_ancestor_when_taken(run))?;
        }
        self.bring_to(place, bytes)?;
        self.writers(place).add(bytes);
        Ok(())
    }

    pub fn end_writing(&mut self, place: Place, bytes: &Range<usize>) {
        self.writers(place).remove(bytes);
        self.note_ever_changed(bytes);
        for (index, copy) in self.on_devices.iter_mut().enumerate() {
            if place == Place::Device(index) { copy.note_ahead(bytes) } else { copy.note_behind(bytes) }
        }
    }

    /// Passes on that all of a region was written in the host's copy.
    pub fn spread_from_host(&mut self, layout: Layout, region: Region) -> Result<()> {
        self.note_ever_changed(&layout.span(region));
        self.on_devices.iter_mut().try_for_each(|copy| copy.hear_of_host_write(layout, region))
    }

    /// A copy that has all the changes of these bytes, where the host's has not.
    pub fn newer_than_host(&self, bytes: &Range<usize>) -> Option<&DeviceCopy> {
        self.on_devices.iter().find(|copy| copy.is_newer_than_host(bytes))
    }

    pub fn is_only_one_changing(&self, index: usize) -> bool {
        let mut others = self.on_devices.iter().enumerate().filter(|(other, _)| *other != index);
        self.host_writers.is_empty()
            && !self.on_devices[index].must_merge()
            && others.all(|(_, copy)| copy.writers.is_empty())
    }

    /// For a copy that `is_only_one_changing`.
    pub fn write_on_device(&mut self, index: usize, bytes: &Range<usize>, from: HostPointer) -> Result<()> {
        self.on_devices[index].write(bytes, from)?;
        self.note_ever_changed(bytes);
        for (other, copy) in self.on_devices.iter_mut().enumerate() {
            if other == index { copy.note_only_right(bytes) } else { copy.note_outdated(bytes) }
        }
        Ok(())
    }

    fn writers(&mut self, place: Place) -> &mut Writers {
        match place {
            Place::Host => &mut self.host_writers,
            Place::Device(index) => &mut self.on_devices[index].writers,
        }
    }

    fn note_ever_changed(&mut self, bytes: &Range<usize>) {
        include(&mut self.ever_changed, bytes);
    }
}

//! A device's own copy of a buffer, and how it exchanges changes with the host's.
//!
//! Whole ranges move, except where both copies may hold changes. There an ancestor keeps the bytes
//! on which the two last agreed, and only a byte that differs from its ancestor moves.

use std::ops::Range;

use gatecl_hal::{Buffer, HostBytes, Shape, Work};
use rangemap::RangeSet;

use super::writers::{Writers, overlap};
use crate::core::host::{HostBlock, HostPointer};
use crate::core::platform::Device;
use crate::core::transfer::{Layout, Region, copy_rows};
use crate::edge::Ref;
use crate::error::Result;

/// The most bytes that are compared at a time.
const CHUNK: usize = 1 << 20;

pub struct DeviceCopy {
    pub device: Ref<Device>,
    pub buffer: Buffer,
    pub writers: Writers,
    host: HostPointer,
    /// Where it has finished changes that the host's copy lacks.
    ahead: RangeSet<usize>,
    /// Where it lacks finished changes. Any such bytes that are ahead, or have a writer, have an ancestor.
    behind: RangeSet<usize>,
    ancestor: Option<Ancestor>,
}

struct Ancestor {
    ranges: RangeSet<usize>,
    /// As large as the buffer, of which only the pages in use cost memory.
    bytes: HostBlock,
}

pub fn lent(start: HostPointer, length: usize) -> HostBytes {
    // SAFETY: a `HostPointer` outlives the command or the storage that holds it, and so the device's use.
    unsafe { HostBytes::borrowed(start.get(), length) }
}

/// Most often the bytes are there already, which is far quicker to see than to insert them.
pub fn include(set: &mut RangeSet<usize>, bytes: &Range<usize>) {
    if set.get(&bytes.start).is_none_or(|run| run.end < bytes.end) {
        set.insert(bytes.clone());
    }
}

fn within(set: &RangeSet<usize>, bytes: &Range<usize>) -> Vec<Range<usize>> {
    set.overlapping(bytes).map(|run| overlap(run, bytes)).collect()
}

impl DeviceCopy {
    pub fn new(device: &Ref<Device>, buffer: &Buffer, host: HostPointer, behind: RangeSet<usize>) -> Self {
        let (writers, ahead, ancestor) = Default::default();
        Self { device: device.clone(), buffer: buffer.clone(), writers, host, ahead, behind, ancestor }
    }

    pub fn read(&self, bytes: &Range<usize>, to: HostPointer) -> Result<()> {
        let shape = Shape::linear(bytes.start as u64, 0, bytes.len() as u64);
        self.device.work(Work::Read { from: self.buffer.clone(), to: lent(to, bytes.len()), shape }).map(drop)
    }

    pub fn write(&self, bytes: &Range<usize>, from: HostPointer) -> Result<()> {
        let shape = Shape::linear(0, bytes.start as u64, bytes.len() as u64);
        self.device
            .work(Work::Write { from: lent(from, bytes.len()), to: self.buffer.clone(), shape })
            .map(drop)
    }

    pub fn behind_within(&self, bytes: &Range<usize>) -> Vec<Range<usize>> {
        within(&self.behind, bytes)
    }

    pub fn being_changed(&self, bytes: &Range<usize>) -> RangeSet<usize> {
        self.writers.within(bytes).collect()
    }

    pub fn is_newer_than_host(&self, bytes: &Range<usize>) -> bool {
        self.ahead.overlaps(bytes) && !self.behind.overlaps(bytes)
    }

    pub fn must_merge(&self) -> bool {
        self.ancestor.is_some()
    }

    pub fn note_ahead(&mut self, bytes: &Range<usize>) {
        include(&mut self.ahead, bytes);
    }

    pub fn note_behind(&mut self, bytes: &Range<usize>) {
        include(&mut self.behind, bytes);
    }

    /// All of the bytes were written here.
    pub fn note_only_right(&mut self, bytes: &Range<usize>) {
        self.behind.remove(bytes.clone());
        self.note_ahead(bytes);
    }

    /// All of the bytes were written elsewhere.
    pub fn note_outdated(&mut self, bytes: &Range<usize>) {
        self.note_nothing_new(bytes);
        self.note_behind(bytes);
    }

    fn note_nothing_new(&mut self, bytes: &Range<usize>) {
        self.ahead.remove(bytes.clone());
        if let Some(ancestor) = self.ancestor.as_mut().filter(|_| self.writers.is_empty()) {
            ancestor.ranges.remove(bytes.clone());
            self.ancestor.take_if(|ancestor| ancestor.ranges.is_empty());
        }
    }

    fn ancestor(&mut self) -> Result<&mut Ancestor> {
        let ancestor = match self.ancestor.take() {
            Some(ancestor) => ancestor,
            None => {
                Ancestor { ranges: RangeSet::new(), bytes: HostBlock::zeroed(self.buffer.size() as usize)? }
            }
        };
        Ok(self.ancestor.insert(ancestor))
    }

    /// For bytes that are being changed here, and of which the host has all the finished changes.
    pub fn keep_ancestor_of_running(&mut self, bytes: &Range<usize>) -> Result<()> {
        let (host, ancestor) = (self.host, self.ancestor()?);
        for gap in ancestor.ranges.gaps(bytes) {
            ancestor.bytes.start.at(gap.start).copy_from(host.at(gap.start), gap.len());
        }
        ancestor.ranges.insert(bytes.clone());
        Ok(())
    }

    /// For bytes that are being changed elsewhere. Those that are next taken from the host become the ancestor.
    pub fn keep_ancestor_when_taken(&mut self, bytes: &Range<usize>) -> Result<()> {
        // First, since sending drops an ancestor that has done its job.
        self.send_to_host(bytes)?;
        let ancestor = self.ancestor()?;
        let gaps: Vec<_> = ancestor.ranges.gaps(bytes).collect();
        ancestor.ranges.insert(bytes.clone());
        self.behind.extend(gaps);
        Ok(())
    }

    /// Gives the host the finished changes that it lacks.
    pub fn send_to_host(&mut self, bytes: &Range<usize>) -> Result<()> {
        for run in within(&self.ahead, bytes) {
            let copy_whole = |part: Range<usize>| self.read(&part, self.host.at(part.start));
            match &self.ancestor {
                None => copy_whole(run.clone())?,
                Some(ancestor) => {
                    ancestor.ranges.gaps(&run).try_for_each(copy_whole)?;
                    for part in within(&ancestor.ranges, &run) {
                        ancestor.merge(
                            &part,
                            |chunk, to| self.read(chunk, to),
                            |changed, from| {
                                self.host.at(changed.start).copy_from(from, changed.len());
                                Ok(())
                            },
                        )?;
                    }
                }
            }
            self.note_nothing_new(&run);
        }
        Ok(())
    }

    /// For bytes of which the host has all the finished changes.
    pub fn take_from_host(&mut self, bytes: &Range<usize>) -> Result<()> {
        let Some(ancestor) = &self.ancestor else {
            self.write(bytes, self.host.at(bytes.start))?;
            self.behind.remove(bytes.clone());
            return Ok(());
        };
        let being_changed = self.being_changed(bytes);
        for idle in being_changed.gaps(bytes) {
            // The host's bytes may be changing, and the ancestor must be just what the device got.
            let agreed = ancestor.bytes.start.at(idle.start);
            agreed.copy_from(self.host.at(idle.start), idle.len());
            self.write(&idle, agreed)?;
        }
        for part in being_changed {
            ancestor.merge(
                &part,
                |chunk, to| {
                    to.copy_from(self.host.at(chunk.start), chunk.len());
                    Ok(())
                },
                |changed, from| self.write(changed, from),
            )?;
        }
        self.behind.remove(bytes.clone());
        Ok(())
    }

    /// All of a region was written in the host's copy. Its rows come here at once if moving the
    /// whole span later would lose a change of this copy's.
    pub fn hear_of_host_write(&mut self, layout: Layout, region: Region) -> Result<()> {
        let (span, is_packed) = (layout.span(region), layout.is_packed(region));
        if self.writers.within(&span).next().is_none() && (is_packed || !self.ahead.overlaps(&span)) {
            self.note_outdated(&span);
            return Ok(());
        }
        if let Some(ancestor) = &self.ancestor {
            copy_rows(self.host, layout, ancestor.bytes.start, layout, region);
        }
        let shape = Shape { from: layout.into(), to: layout.into(), extent: region.map(|it| it as u64) };
        self.device.work(Work::Write { from: lent(self.host, span.end), to: self.buffer.clone(), shape })?;
        if is_packed {
            self.behind.remove(span.clone());
            self.note_nothing_new(&span);
        }
        Ok(())
    }
}

impl Ancestor {
    /// Hands `store` each run in which what `load` gives differs from the ancestor, and adopts it.
    fn merge(
        &self,
        bytes: &Range<usize>,
        load: impl Fn(&Range<usize>, HostPointer) -> Result<()>,
        store: impl Fn(&Range<usize>, HostPointer) -> Result<()>,
    ) -> Result<()> {
        let loaded = HostBlock::zeroed(bytes.len().min(CHUNK))?;
        for start in bytes.clone().step_by(CHUNK) {
            let (length, agreed) = (CHUNK.min(bytes.end - start), self.bytes.start.at(start));
            load(&(start..start + length), loaded.start)?;
            // SAFETY: both blocks are this long, and are this thread's alone under the storage's lock.
            let [new, old] =
                [loaded.start, agreed].map(|it| unsafe { std::slice::from_raw_parts(it.get(), length) });
            for run in differences(new, old) {
                store(&(start + run.start..start + run.end), loaded.start.at(run.start))?;
            }
            agreed.copy_from(loaded.start, length);
        }
        Ok(())
    }
}

/// The runs in which no byte is the same in both.
fn differences(new: &[u8], old: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const STRIDE: usize = 64;
    let mut at = 0;
    std::iter::from_fn(move || {
        while new.get(at..at + STRIDE).is_some_and(|it| *it == old[at..at + STRIDE]) {
            at += STRIDE;
        }
        let start = (at..new.len()).find(|&index| new[index] != old[index])?;
        at = (start..new.len()).find(|&index| new[index] == old[index]).unwrap_or(new.len());
        Some(start..at)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn differences_hold_each_changed_byte_and_no_other() {
        let (old, mut new) = ([0; 300], [0; 300]);
        let runs = [0..1, 2..5, 63..129, 299..300];
        runs.iter().for_each(|run| new[run.clone()].fill(1));
        assert_eq!(super::differences(&new, &old).collect::<Vec<_>>(), runs);
        assert_eq!(super::differences(&old, &old).count(), 0);
    }
}

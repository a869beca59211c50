//! The ranges of one copy that are being changed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// How many writers there are of each range, by its start and end.
#[derive(Default)]
pub struct Writers(BTreeMap<(usize, usize), usize>);

impl Writers {
    pub fn add(&mut self, bytes: &Range<usize>) {
        *self.0.entry((bytes.start, bytes.end)).or_default() += 1;
    }

    pub fn remove(&mut self, bytes: &Range<usize>) {
        match self.0.entry((bytes.start, bytes.end)) {
            Entry::Occupied(count) if *count.get() == 1 => _ = count.remove(),
            entry => _ = entry.and_modify(|count| *count -= 1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The parts of `bytes` that have a writer. They may overlap each other.
    pub fn within(&self, bytes: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let parts = self.0.range(..(bytes.end, 0)).map(|(&(start, end), _)| overlap(&(start..end), bytes));
        parts.filter(|part| !part.is_empty())
    }
}

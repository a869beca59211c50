//! Hands out a board's addresses.

use std::collections::{BTreeMap, BTreeSet};

use crate::{AddressRange, DeviceAddress};

/// Best fit. A gap lies before each range, so none starts at NULL and an overrun meets no neighbour.
pub(super) struct Allocator {
    alignment: u64,
    /// Each free stretch's size, by its start.
    free: BTreeMap<u64, u64>,
    /// The same stretches, as size and start.
    free_by_size: BTreeSet<(u64, u64)>,
    /// Each range's size, by its start.
    taken: BTreeMap<u64, u64>,
}

impl Allocator {
    pub fn new(memory: AddressRange, alignment: u64) -> Self {
        let mut allocator =
            Self { alignment, free: BTreeMap::new(), free_by_size: BTreeSet::new(), taken: BTreeMap::new() };
        let start = memory.start.0.next_multiple_of(alignment);
        allocator.add_free(start, memory.end().0.saturating_sub(start));
        allocator
    }

    /// At least `size` bytes, padded to the alignment.
    pub fn take(&mut self, size: u64) -> Option<AddressRange> {
        let size = size.max(1).checked_next_multiple_of(self.alignment)?;
        let needed = size.checked_add(self.alignment)?;
        let &(room, at) = self.free_by_size.range((needed, 0)..).next()?;
        self.remove_free(at);
        self.add_free(at + needed, room - needed);
        self.taken.insert(at + self.alignment, size);
        Some(AddressRange { start: DeviceAddress(at + self.alignment), size })
    }

    pub fn give_back(&mut self, range: AddressRange) {
        self.taken.remove(&range.start.0);
        let (mut start, end) = (range.start.0 - self.alignment, range.end().0);
        if let Some((&before, &size)) = self.free.range(..start).next_back()
            && before + size == start
        {
            start -= self.remove_free(before);
        }
        let end = end + self.remove_free(end);
        self.add_free(start, end - start);
    }

    pub fn taken(&self) -> impl Iterator<Item = AddressRange> {
        self.taken.iter().map(|(&start, &size)| AddressRange { start: DeviceAddress(start), size })
    }

    pub fn largest_free(&self) -> u64 {
        self.free_by_size.last().map_or(0, |(size, _)| size.saturating_sub(self.alignment))
    }

    fn add_free(&mut self, start: u64, size: u64) {
        if size > 0 {
            self.free.insert(start, size);
            self.free_by_size.insert((size, start));
        }
    }

    /// Returns the size of the stretch that started there, or 0.
    fn remove_free(&mut self, start: u64) -> u64 {
        let size = self.free.remove(&start).unwrap_or(0);
        self.free_by_size.remove(&(size, start));
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_stay_apart_and_all_room_comes_back() {
        let memory = AddressRange { start: DeviceAddress(0), size: 1 << 18 };
        let mut allocator = Allocator::new(memory, 256);
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::<AddressRange>::new());
        for _ in 0..5000 {
            let size = random.u64(0..9000);
            match allocator.take(size) {
                Some(range) => {
                    assert!(range.start.0 % 256 == 0 && range.start.0 > 0 && range.size >= size);
                    assert!(range.end() <= memory.end());
                    assert!(live.iter().all(|other| other.end() < range.start || range.end() < other.start));
                    live.push(range);
                }
                None => assert!(allocator.largest_free() < size.max(1)),
            }
            if random.u8(..5) < 2 && !live.is_empty() {
                allocator.give_back(live.swap_remove(random.usize(..live.len())));
            }
        }
        live.into_iter().for_each(|range| allocator.give_back(range));
        assert_eq!(allocator.largest_free(), memory.size - 256);
        assert_eq!(allocator.take(u64::MAX), None);
    }
}

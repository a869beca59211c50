//! Cuts a launch's range into tiles, and deals them out to threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gatecl_bitstreams::{CpuKernel, CpuTile, Kernel, LARGEST_GROUP};
use gatecl_hal::{ErrorKind, NdRange, Result};

/// Enough for a slow tile or a slow thread to be made up for.
const TILES_PER_THREAD: u64 = 64;
/// A group of this size keeps what it holds over a barrier in the first-level cache.
const PREFERRED_GROUP: u64 = 256;

pub struct Tiling {
    /// What all tiles have in common.
    launch: CpuTile,
    size: [u64; 3],
    counts: [u64; 3],
    /// The dimensions, from the one in which tiles follow each other.
    order: [usize; 3],
    threads: u64,
    dealt: AtomicU64,
}

impl Tiling {
    pub fn new(range: &NdRange, kernel: &Kernel, code: &CpuKernel, threads: usize) -> Result<Tiling> {
        let (global, threads) = (range.global, threads as u64);
        let limit = u64::from(kernel.max_group_size.unwrap_or(LARGEST_GROUP).min(LARGEST_GROUP));
        let required = kernel.required_group_size.map(|size| size.map(u64::from));
        let local = range.local.or(required).unwrap_or_else(|| choose_group(global, code, limit, threads));
        let volume = |size: [u64; 3]| size.into_iter().try_fold(1, u64::checked_mul);
        let fault = match () {
            () if volume(global).is_none_or(|items| items > i64::MAX as u64) => {
                Some("they are too many".into())
            }
            () if required.is_some_and(|it| it != local) => {
                Some("the kernel requires another group size".into())
            }
            () if volume(local).is_none_or(|items| items > limit) => {
                Some(format!("a group has at most {limit}"))
            }
            () if (0..3).any(|it| global[it].checked_rem(local[it]) != Some(0)) => {
                Some("groups must be whole".into())
            }
            () => None::<String>,
        };
        if let Some(fault) = fault {
            let name = &kernel.name;
            let message =
                format!("`{name}` cannot run {global:?} work-items in groups of {local:?}: {fault}");
            return Err(ErrorKind::InvalidWork.because(message));
        }
        let launch = CpuTile {
            global_size: global,
            local_size: local,
            num_groups: [0, 1, 2].map(|it| global[it] / local[it]),
            global_offset: range.offset,
            dimensions: range.dimensions.into(),
            ..CpuTile::default()
        };
        let (size, order) =
            if code.whole_groups { (local, [0, 1, 2]) } else { choose_tile(global, code, threads) };
        let counts = [0, 1, 2].map(|it| global[it].div_ceil(size[it]));
        Ok(Tiling { launch, size, counts, order, threads, dealt: AtomicU64::new(0) })
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().product()
    }

    pub fn group_items(&self) -> u64 {
        self.launch.local_size.iter().product()
    }

    /// Some tiles that no thread has had yet. The shares shrink, so that threads end together.
    pub fn deal(&self) -> Option<Range<u64>> {
        let count = self.count();
        let end = |start: u64| start + ((count - start) / (8 * self.threads)).max(1);
        let start =
            self.dealt.fetch_update(Relaxed, Relaxed, |start| (start < count).then(|| end(start))).ok()?;
        Some(start..end(start))
    }

    pub fn for_each(&self, tiles: Range<u64>, mut visit: impl FnMut(&CpuTile)) {
        let (mut tile, mut rest) = (self.launch, tiles.start);
        for dimension in self.order {
            self.place(&mut tile, dimension, rest % self.counts[dimension]);
            rest /= self.counts[dimension];
        }
        for _ in tiles {
            visit(&tile);
            for dimension in self.order {
                let next = Some(tile.group[dimension] + 1).filter(|&next| next < self.counts[dimension]);
                self.place(&mut tile, dimension, next.unwrap_or(0));
                if next.is_some() {
                    break;
                }
            }
        }
    }

    fn place(&self, tile: &mut CpuTile, dimension: usize, index: u64) {
        let start = index * self.size[dimension];
        tile.group[dimension] = index;
        tile.start[dimension] = tile.global_offset[dimension].wrapping_add(start);
        tile.size[dimension] = self.size[dimension].min(tile.global_size[dimension] - start);
    }
}

/// The axis, and then the other dimensions.
fn from_axis(code: &CpuKernel) -> [usize; 3] {
    match code.axis {
        0 => [0, 1, 2],
        1 => [1, 0, 2],
        _ => [2, 0, 1],
    }
}

/// Whole vectors come first, then a group for each thread, then size.
fn choose_group(global: [u64; 3], code: &CpuKernel, limit: u64, threads: u64) -> [u64; 3] {
    let items = global.into_iter().fold(1, u64::saturating_mul);
    let (lanes, mut group) = (u64::from(code.lanes.max(1)), [1; 3]);
    let mut room = (items / threads).max(lanes).min(PREFERRED_GROUP).min(limit).max(1);
    for (dimension, lanes) in from_axis(code).into_iter().zip([lanes, 1, 1]) {
        let extent = global[dimension].max(1);
        let step = 1 << extent.trailing_zeros().min(lanes.min(room).ilog2());
        let mut sizes = (1..=room.min(extent) / step).rev().map(|times| times * step);
        group[dimension] = sizes.find(|size| extent.is_multiple_of(*size)).unwrap_or(1);
        room /= group[dimension];
    }
    group
}

/// For a kernel that cannot tell its group: the tiles' size, and their order.
fn choose_tile(global: [u64; 3], code: &CpuKernel, threads: u64) -> ([u64; 3], [usize; 3]) {
    let ([axis, row, slice], global) = (from_axis(code), global.map(|extent| extent.max(1)));
    let items = global.iter().product::<u64>().div_ceil(TILES_PER_THREAD * threads);
    // Fewer work-items than lanes run one at a time, and may as well do so on different threads.
    let lanes = u64::from(code.lanes.max(1)).min(1 << global[axis].ilog2());
    let lanes = if lanes * 4 < code.lanes.into() || global[axis] < 8 { 1 } else { lanes };
    let is_strip = code.rows_share_data && global[row] > 1;
    let mut size = [1; 3];
    size[axis] =
        if is_strip { code.lanes.max(16).into() } else { items.next_multiple_of(lanes) }.min(global[axis]);
    size[row] = (items / size[axis]).clamp(1, global[row]);
    size[slice] = (items / size[axis] / size[row]).clamp(1, global[slice]);
    (size, if is_strip { [row, axis, slice] } else { [axis, row, slice] })
}

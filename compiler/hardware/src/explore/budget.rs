//! What a design may take of a board, and what one kernel's choices may share out.

use gatecl_boards::{BoardSpec, USUAL_BUDGET};
use gatecl_netlist::Area;
use serde::Serialize;

use super::lanes::Shape;
use crate::{Options, part};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Luts,
    FlipFlops,
    Dsps,
    BlockRams,
    Urams,
}

impl Resource {
    pub const ALL: [Resource; 5] = [Self::Luts, Self::FlipFlops, Self::Dsps, Self::BlockRams, Self::Urams];

    pub fn name(self) -> &'static str {
        ["LUTs", "flip-flops", "DSPs", "block RAMs", "URAMs"][self as usize]
    }

    pub fn of(self, area: Area) -> u64 {
        [area.luts, area.flip_flops, area.dsps, area.bram36, area.uram][self as usize]
    }
}

pub fn area_from(amount: impl Fn(Resource) -> u64) -> Area {
    let [luts, flip_flops, dsps, bram36, uram] = Resource::ALL.map(amount);
    Area { luts, flip_flops, dsps, bram36, uram }
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub percent: u32,
    pub limits: Area,
    /// Kernels may be made slower than they are written.
    pub may_fold: bool,
    pub may_widen: bool,
}

impl Budget {
    pub fn new(board: &BoardSpec, options: Options) -> Budget {
        let percent = options.budget.or(board.budget).unwrap_or(USUAL_BUDGET);
        let limits = area_from(|it| it.of(part::resources(board)) * u64::from(percent) / 100);
        Budget {
            percent,
            limits,
            may_fold: !options.as_written || options.budget.is_some(),
            may_widen: !options.as_written,
        }
    }

    /// The resource of which the area takes the greatest share, and that share in thousandths.
    pub fn scarcest(&self, area: Area) -> (Resource, u64) {
        let share = |it: Resource| (it, (it.of(area) * 2000).div_ceil((2 * it.of(self.limits)).max(1)));
        Resource::ALL.map(share).into_iter().max_by_key(|it| it.1).expect("there are resources")
    }

    pub fn holds(&self, area: Area) -> bool {
        Resource::ALL.iter().all(|it| it.of(area) <= it.of(self.limits))
    }

    /// For estimates that have turned out too low: where `counted` is past the limits, this is as far below
    /// `estimated`.
    pub fn corrected(self, real: &Budget, estimated: Area, counted: Area) -> Budget {
        let limit = |it: Resource| match it.of(counted).checked_sub(it.of(real.limits) + 1) {
            Some(_) => {
                it.of(self.limits).min(it.of(real.limits) * it.of(estimated) / it.of(counted) * 99 / 100)
            }
            None => it.of(self.limits),
        };
        Budget { limits: area_from(limit), ..self }
    }
}

/// Each kind of choice takes a part of these, and leaves the rest to the others.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub shape: Shape,
    pub(super) luts: u32,
    pub(super) block_rams: u32,
    pub(super) urams: u32,
    /// The shape is the source's or an option's.
    pub(super) is_asked: bool,
    pub(super) deep_caches: u32,
    /// Operations outside the innermost loops may share, on a guess of how long those loops are.
    pub(super) guesses: bool,
    /// Accesses to buffers take turns at one cache, in place of a unit for each.
    pub(super) has_one_cache: bool,
}

impl Allowance {
    /// The parts are set so that the whole board's leave room for the usual budget's margin.
    pub fn usual(board: &BoardSpec) -> Allowance {
        Allowance {
            shape: Shape::ONE,
            luts: board.room.lut,
            block_rams: board.room.bram,
            urams: 0,
            is_asked: true,
            deep_caches: u32::MAX,
            guesses: true,
            has_one_cache: false,
        }
    }

    pub(super) fn within(board: &BoardSpec, budget: &Budget) -> Allowance {
        let usual = Allowance::usual(board);
        let part = |all: u32| (u64::from(all) * u64::from(budget.percent) / u64::from(USUAL_BUDGET)) as u32;
        Allowance {
            luts: part(usual.luts),
            block_rams: part(usual.block_rams),
            guesses: budget.may_fold,
            ..usual
        }
    }
}

//! What an operator's body takes in time and in flip-flops. Building one is slow, so each is built once.

use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;

use super::Operator;
use crate::{Delays, Netlist};

/// Inputs that come this late make the longest path one of theirs.
const VERY_LATE: u32 = 1 << 24;
/// No operator is made more than this many times as deep as was asked, for a clock that it cannot meet.
const MOST_DEEPENING: u32 = 4;

#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// From its inputs to its first registers.
    pub input_delay: u32,
    /// Of any of its stages, where its inputs come from registers.
    pub longest_path: u32,
    pub flip_flops: u64,
}

#[derive(Default)]
struct Known {
    figures: FxHashMap<(Operator, Delays), Figures>,
    /// That of the last operator that was built, which is often wanted at another latency next.
    logic: Option<(Operator, Netlist)>,
}

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

impl Operator {
    /// All are 0 for one that is too large to have a body.
    pub fn figures(&self, delays: &Delays) -> Figures {
        let Known { figures, logic } = &mut *KNOWN.lock().expect("building a body does not panic");
        *figures.entry((self.clone(), *delays)).or_insert_with(|| {
            let uncut = Operator { latency: 0, ..self.clone() };
            if logic.as_ref().is_none_or(|it| it.0 != uncut) {
                *logic = self.logic().ok().map(|logic| (uncut, logic));
            }
            let body = logic.as_ref().and_then(|it| self.cut(&it.1).ok());
            body.map_or_else(Figures::default, |body| Figures {
                input_delay: body.longest_path(delays, VERY_LATE).logic.saturating_sub(VERY_LATE),
                longest_path: body.longest_path(delays, 0).logic,
                flip_flops: body.area_of_registers().flip_flops,
            })
        })
    }

    /// With as many more cycles as it needs for each to fit the period, behind one multiplexer.
    pub fn deepened(self, delays: &Delays, period: u32) -> Operator {
        let excess = |it: &Operator| {
            let figures = it.figures(delays);
            figures.longest_path.max(figures.input_delay + delays.tree(4)).max(period)
        };
        let (mut best, most) = (self.clone(), self.latency * MOST_DEEPENING);
        let mut latency = self.latency;
        while excess(&best) > period && latency < most {
            latency += latency.div_ceil(8);
            let deeper = Operator { latency, ..self.clone() };
            best = if excess(&deeper) < excess(&best) { deeper } else { best };
        }
        best
    }
}

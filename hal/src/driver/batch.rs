//! A batch on its way: the launches that are yet to start, and what those that ended have come to.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::plan::Plan;
use super::turns::Ticket;
use crate::{Job, Outcome, Result, Span};

/// A batch goes on past its budget by this many cycles and an eighth, so that a near miss has a count.
const MARGIN_CYCLES: u64 = 20_000;
/// A board's clock may be the host's, and then counts its link's delays too.
const SHORTEST_RUN: Duration = Duration::from_millis(250);

pub(super) struct BatchRun {
    pub ticket: Ticket,
    pub job: Job,
    queued: Vec<Plan>,
    budget: Option<u64>,
    began: Instant,
    /// On the board's clock.
    start: u64,
    outcome: Option<Outcome>,
}

impl BatchRun {
    pub fn new(ticket: Ticket, job: Job, queued: Vec<Plan>, budget: Option<u64>, start: u64) -> Self {
        Self { ticket, job, queued, budget, began: Instant::now(), start, outcome: None }
    }

    /// Takes the launches that may start beside those that are running.
    pub fn take_ready(&mut self, running: &[&Plan]) -> Result<Vec<Plan>> {
        let mut taken: HashSet<usize> = running.iter().map(|plan| plan.scope.kernel).collect();
        let mut ready = Vec::new();
        for plan in std::mem::take(&mut self.queued) {
            let is_free = taken.insert(plan.scope.kernel)
                && !plan.must_wait_for(running.iter().copied().chain(&ready), false)?;
            if is_free { ready.push(plan) } else { self.queued.push(plan) }
        }
        Ok(ready)
    }

    /// The first failure ends the batch.
    pub fn note(&mut self, outcome: Outcome) {
        self.outcome = Some(match (self.outcome.take(), outcome) {
            (Some(Err(error)), _) | (_, Err(error)) => {
                self.queued.clear();
                Err(error)
            }
            (Some(Ok(a)), Ok(b)) => Ok(Span { start: a.start.min(b.start), end: a.end.max(b.end) }),
            (None, first) => first,
        });
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Some(Err(_)))
    }

    /// The budget, once the batch is far past it.
    pub fn overrun(&self, now: u64, megahertz: u32) -> Option<u64> {
        self.budget
            .filter(|&it| is_far_past(it, now - self.start, megahertz) && self.began.elapsed() > SHORTEST_RUN)
    }

    pub fn into_outcome(self) -> Outcome {
        self.outcome.unwrap_or(Ok(Span { start: self.start, end: self.start }))
    }
}

pub(super) fn is_far_past(budget: u64, nanoseconds: u64, megahertz: u32) -> bool {
    u128::from(nanoseconds) * u128::from(megahertz) / 1000
        > u128::from(budget) * 9 / 8 + u128::from(MARGIN_CYCLES)
}

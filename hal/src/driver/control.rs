//! Loads designs, starts kernels through their registers, and sees them to their end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::control::{CONTROL, GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE, INTERRUPT_STATUS};
use gatecl_bitstreams::{Binary, Control};

use super::allocator::Allocator;
use super::plan::Plan;
use super::standstill::{Standstill, autorun_fault};
use super::turns::{Owner, Ticket};
use super::{DriverStatus, sentences};
use crate::channels::Referee;
use crate::pool::contain_panic;
use crate::{Board, Error, ErrorKind, Job, Outcome, Result, Span, Wake};

// The bits of `CONTROL`.
const START: u32 = 1 << 0;
const DONE: u32 = 1 << 1;
const CONTINUE: u32 = 1 << 4;

/// How long one wait keeps other threads from the board.
const WAIT_BUDGET: Duration = Duration::from_millis(2);
const POLL_BUDGET: Duration = Duration::from_micros(20);
/// How long a kernel may take to obey its `stop` register, before the whole design is reset.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// A launch that has started.
struct Flight {
    ticket: Ticket,
    plan: Plan,
    job: Job,
    began: Instant,
    /// On the board's clock.
    start: u64,
    /// Why and when it was told to stop.
    stopping: Option<(Error, Instant)>,
}

pub(super) struct Controller {
    pub board: Box<dyn Board>,
    pub allocator: Allocator,
    watchdog: Option<Duration>,
    loaded: Option<(Arc<Binary>, Owner)>,
    flights: Vec<Flight>,
    outcomes: HashMap<Ticket, Outcome>,
    counts: DriverStatus,
    standstill: Option<Standstill>,
    referee: Referee,
}

impl Controller {
    pub fn new(board: Box<dyn Board>, alignment: u64, watchdog: Option<Duration>) -> Self {
        let allocator = Allocator::new(board.info().memory, alignment);
        let (flights, outcomes, counts, standstill, referee) = Default::default();
        Self { board, allocator, watchdog, loaded: None, flights, outcomes, counts, standstill, referee }
    }

    pub fn status(&self) -> DriverStatus {
        let kernels = self.loaded.iter().flat_map(|(binary, _)| &binary.manifest().kernels);
        DriverStatus {
            design: kernels.map(|kernel| kernel.name.clone()).collect(),
            running: self.flights.iter().map(|flight| flight.plan.scope.name.clone()).collect(),
            memory_used: self.allocator.taken().map(|range| range.size).sum(),
            ..self.counts.clone()
        }
    }

    /// Has the board hold this design, as fresh as its new owner needs it.
    pub fn prepare(&mut self, binary: &Arc<Binary>, owner: Owner) -> Result<()> {
        if !self.flights.is_empty() {
            return Ok(());
        }
        let before = self.loaded.take();
        contain_panic(|| {
            let (present, fresh) = match &before {
                Some((loaded, last)) if loaded.hash() == binary.hash() && last.user == owner.user => {
                    (self.hash_matches(binary)? != Some(false), *last == owner)
                }
                None if self.counts.launches == 0 && self.board.starts_configured() => {
                    (self.hash_matches(binary) == Ok(Some(true)), false)
                }
                _ => (false, false),
            };
            match (present, fresh) {
                (true, true) => Ok(()),
                (true, false) => self.board.reset(),
                (false, _) => self.configure(binary),
            }
        })?;
        self.loaded = Some((binary.clone(), owner));
        Ok(())
    }

    /// `None` for a design without a hash register.
    fn hash_matches(&mut self, binary: &Binary) -> Result<Option<bool>> {
        let register = binary.manifest().hardware.as_ref().and_then(|it| it.hash_offset.zip(it.hash));
        register.map(|(offset, hash)| Ok(self.board.read_register(offset)? == hash)).transpose()
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        let mut saved = Vec::new();
        if self.board.info().configure_wipes_memory {
            for range in self.allocator.taken() {
                let mut bytes = vec![0; range.size as usize];
                self.board.read_memory(range.start, &mut bytes)?;
                saved.push((range.start, bytes));
            }
        }
        self.counts.configurations += 1;
        self.referee = Referee::default();
        let configured = self.board.configure(binary);
        let restored = saved.iter().try_for_each(|(address, bytes)| self.board.write_memory(*address, bytes));
        configured.and(restored)?;
        if self.hash_matches(binary)? == Some(false) {
            let cause =
                format!("{} does not answer with the hash of the design just loaded", self.board.info().name);
            return Err(ErrorKind::Unavailable.because(cause));
        }
        Ok(())
    }

    pub fn start(&mut self, ticket: Ticket, plan: Plan, job: Job) {
        self.counts.launches += 1;
        self.standstill = None;
        self.referee.note_start(plan.kernel());
        let mut flight = Flight { ticket, plan, job, began: Instant::now(), start: 0, stopping: None };
        let started = contain_panic(|| {
            self.board.begin_launch(&flight.plan.scope)?;
            let base = flight.plan.kernel().base;
            let enables = [(GLOBAL_INTERRUPT_ENABLE, 1), (INTERRUPT_ENABLE, 1)];
            for (offset, value) in flight.plan.registers.iter().chain(&enables) {
                self.board.write_register(base + offset, *value)?;
            }
            flight.start = self.board.now();
            self.board.write_register(base + CONTROL, START)
        });
        self.flights.push(flight);
        if let Err(error) = started {
            self.abandon(&error);
        }
    }

    pub fn take_outcome(&mut self, ticket: Ticket) -> Option<Outcome> {
        self.outcomes.remove(&ticket)
    }

    /// Whether only another launch, or the passing of the host's time, can change anything.
    pub fn stands_still(&self) -> bool {
        self.standstill.is_some()
    }

    /// Waits on the board for a moment, and returns whether a launch ended.
    pub fn step(&mut self) -> bool {
        let before = self.flights.len();
        if let Err(error) = contain_panic(|| self.wait().and_then(|()| self.stop_overdue())) {
            self.abandon(&error);
        }
        self.flights.len() < before
    }

    fn wait(&mut self) -> Result<()> {
        if self.stands_still() {
            self.judge_standstill();
            return Ok(());
        }
        let hardware = self.loaded.as_ref().and_then(|(binary, _)| binary.manifest().hardware.as_ref());
        let polled = hardware.is_some_and(|hardware| hardware.polled);
        match self.board.wait_interrupt(if polled { POLL_BUDGET } else { WAIT_BUDGET })? {
            Wake::BudgetSpent if !polled => {}
            Wake::Interrupt | Wake::BudgetSpent => self.answer_interrupt()?,
            Wake::Stray { address, write } => {
                let error = sentences::stray(self.flights.iter().map(|flight| &flight.plan), address, write);
                self.reset(|_| error.clone());
            }
            Wake::Stuck(cause) => self.reset(|plan| sentences::stuck(plan.kernel(), &cause)),
        }
        Ok(())
    }

    fn answer_interrupt(&mut self) -> Result<()> {
        let now = self.board.now();
        let Some(binary) = self.flights.first().map(|flight| flight.plan.binary.clone()) else {
            return Ok(());
        };
        let mut failure = autorun_fault(&mut *self.board, &binary)?;
        for index in (0..self.flights.len()).rev() {
            if let Some(outcome) = self.collect(index, now)? {
                let flight = self.flights.remove(index);
                let is_joined = binary.manifest().uses_channels(flight.plan.kernel());
                failure = failure.or_else(|| outcome.clone().err().filter(|_| is_joined));
                self.land(flight, outcome);
            }
        }
        // What a failed kernel left in the channels would mislead the next launch.
        if let Some(cause) = failure {
            self.reset(|plan| sentences::joined(plan.kernel(), &cause));
        } else if !self.flights.is_empty() {
            let launched: Vec<usize> = self.flights.iter().map(|flight| flight.plan.scope.kernel).collect();
            self.standstill = Standstill::read(&mut *self.board, &binary, &launched)?;
            self.judge_standstill();
        }
        Ok(())
    }

    fn judge_standstill(&mut self) {
        let Some(standstill) = &self.standstill else { return };
        let judge = |flight: &Flight| {
            self.referee.judge(&standstill.chain(flight.plan.scope.kernel), standstill.length())
        };
        let mut verdicts: Vec<Error> = self.flights.iter().filter_map(judge).collect();
        // The longest chain names the most kernels.
        verdicts.sort_by_key(|error| error.message.len());
        if let Some(error) = verdicts.pop() {
            self.reset(|_| error.clone());
        }
    }

    /// The outcome of a flight whose kernel is done, which is then ready for its next start.
    fn collect(&mut self, index: usize, now: u64) -> Result<Option<Outcome>> {
        let (flight, board) = (&self.flights[index], &mut self.board);
        let kernel = flight.plan.kernel();
        let mut read = |offset: u32| board.read_register(kernel.base + offset);
        if read(CONTROL)? & DONE == 0 {
            return Ok(None);
        }
        let fault = kernel.fault.map_or(Ok(0), &mut read)?;
        let cycles = match kernel.cycles {
            Some(offset) => Some(u64::from(read(offset)?) | u64::from(read(offset + 4)?) << 32),
            None => None,
        };
        // Some versions of Vitis clear the status when it is read, and others toggle it on a write.
        read(INTERRUPT_STATUS)?;
        let status = read(INTERRUPT_STATUS)?;
        if status != 0 {
            board.write_register(kernel.base + INTERRUPT_STATUS, status)?;
        }
        if kernel.control == Control::ApCtrlChain {
            board.write_register(kernel.base + CONTROL, CONTINUE)?;
        }
        let megahertz = u64::from(board.info().spec.clock_mhz);
        let length =
            cycles.map(|cycles| cycles.saturating_mul(1000).saturating_add(megahertz / 2) / megahertz);
        let end = length.map_or(now, |length| flight.start.saturating_add(length));
        Ok(Some(match (&flight.stopping, fault) {
            (Some((error, _)), _) => Err(error.clone()),
            (None, 0) => Ok(Span { start: flight.start, end }),
            (None, code) => Err(sentences::fault(kernel, &flight.plan.buffers, code)),
        }))
    }

    fn stop_overdue(&mut self) -> Result<()> {
        let mut culprit = None;
        for flight in &mut self.flights {
            let kernel = flight.plan.kernel();
            if flight.stopping.is_none() {
                let error = match self.watchdog {
                    _ if flight.job.is_cancelled() => sentences::cancelled(kernel),
                    Some(limit) if flight.began.elapsed() > limit => {
                        let chain =
                            self.standstill.as_ref().map(|it| it.chain(flight.plan.scope.kernel).to_string());
                        sentences::watchdog(kernel, limit, chain.or_else(|| self.board.describe_waits()))
                    }
                    _ => continue,
                };
                flight.stopping = Some((error, Instant::now()));
                kernel.stop.map(|offset| self.board.write_register(kernel.base + offset, 1)).transpose()?;
            }
            if kernel.stop.is_none() || flight.stopping.as_ref().is_some_and(|it| it.1.elapsed() > STOP_GRACE)
            {
                culprit = Some(kernel.name.clone());
            }
        }
        self.standstill.take_if(|_| self.flights.iter().any(|flight| flight.stopping.is_some()));
        if let Some(culprit) = culprit {
            self.reset(|plan| sentences::bystander(plan.kernel(), &culprit));
        }
        Ok(())
    }

    /// Gives up on every flight after the board has failed. The next launch configures it anew.
    fn abandon(&mut self, error: &Error) {
        self.loaded = None;
        self.reset(|plan| error.kind.because(format!("kernel `{}`: {error}", plan.scope.name)));
    }

    /// Resets the design, which fails every flight.
    fn reset(&mut self, error: impl Fn(&Plan) -> Error) {
        self.standstill = None;
        if contain_panic(|| self.board.reset()).is_err() {
            self.loaded = None;
        }
        for mut flight in std::mem::take(&mut self.flights) {
            let error = flight.stopping.take().map_or_else(|| error(&flight.plan), |(error, _)| error);
            self.land(flight, Err(error));
        }
    }

    fn land(&mut self, flight: Flight, outcome: Outcome) {
        let ended = contain_panic(|| self.board.end_launch(&flight.plan.scope));
        let outcome = outcome.and_then(|span| ended.map(|()| span));
        if let Some(error) = outcome.as_ref().err().filter(|error| error.kind != ErrorKind::Cancelled) {
            self.counts.faults += 1;
            self.counts.last_fault = Some(error.message.clone());
        }
        if outcome.is_err() {
            self.referee.note_failure(flight.plan.kernel());
        }
        self.outcomes.insert(flight.ticket, outcome);
    }
}

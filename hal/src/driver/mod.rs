//! The driver: makes a [`Device`] of any [`Board`] by following the manifest.
//!
//! It has no thread of its own. One of the threads that wait for a launch drives the board for all.

mod admission;
mod allocator;
mod control;
mod memory;
mod plan;
mod sentences;
mod standstill;
mod turns;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gatecl_bitstreams::{Binary, LARGEST_GROUP};
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use self::control::Controller;
use self::memory::Allocation;
use self::plan::Plan;
use self::turns::{Owner, Turns};
use crate::{Board, BoardInfo, Buffer, Device, DeviceInfo, DeviceKind, ErrorKind, Job, Launch, Outcome};
use crate::{Program, Result, Span, Work, downcast};

/// Vitis's kernels count on buffers that start a page, as AXI bursts may not cross one.
const PAGE_BYTES: u64 = 4096;
/// A board with less memory cannot spare a page for each buffer.
const ROOMY_BYTES: u64 = 16 << 20;
/// How often a launch that waits for its turn looks at whether it has been cancelled.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

pub struct Driver {
    shared: Arc<Shared>,
    owner: Owner,
}

struct Shared {
    info: DeviceInfo,
    board: BoardInfo,
    state: Mutex<State>,
    /// Signalled when a launch starts, ends or gives up.
    changed: Condvar,
    /// The board's time when it was last asked.
    clock: AtomicU64,
    has_clients: AtomicBool,
}

struct State {
    controller: Controller,
    turns: Turns,
    /// Whether a thread is waiting on the board for the running launches.
    driven: bool,
}

struct Accepted {
    binary: Arc<Binary>,
    owner: Owner,
    /// Channels and autorun kernels keep their state in the design from one launch to the next, so
    /// their client has the board alone from its first launch on.
    hold: OnceLock<Hold>,
}

struct Hold(Arc<Shared>, u64);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.state.lock().turns.release(self.1);
        self.0.changed.notify_all();
    }
}

/// What a board is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverStatus {
    /// The kernels of the loaded design.
    pub design: Vec<String>,
    pub running: Vec<String>,
    pub waiting: usize,
    pub memory_used: u64,
    pub configurations: u64,
    pub launches: u64,
    pub faults: u64,
    pub last_fault: Option<String>,
}

impl Driver {
    /// `watchdog` is the longest that a launch may run, in the host's time.
    pub fn new(board: Box<dyn Board>, watchdog: Option<Duration>) -> Self {
        let facts = board.info().clone();
        let spec = &facts.spec;
        let alignment = spec.memory.alignment();
        let info = DeviceInfo {
            name: facts.name.clone(),
            kind: DeviceKind::Accelerator(Box::new(spec.clone())),
            compute_units: 1,
            clock_mhz: spec.clock_mhz,
            memory_bytes: facts.memory.size,
            // A buffer's size register has 32 bits.
            max_allocation: (facts.memory.size / 2).min(1 << 31),
            local_memory_bytes: spec.local_memory_bytes.into(),
            max_group_size: LARGEST_GROUP,
            alignment,
            cache_bytes: 0,
            cache_line_bytes: spec.memory.burst_bytes() as u32,
            vector_bytes: 0,
            images: false,
            unified_memory: false,
        };
        let placement = if facts.memory.size >= ROOMY_BYTES { alignment.max(PAGE_BYTES) } else { alignment };
        let controller = Controller::new(board, placement, watchdog);
        let state = Mutex::new(State { controller, turns: Turns::default(), driven: false });
        let (changed, clock, has_clients) = Default::default();
        let shared = Shared { info, board: facts, state, changed, clock, has_clients };
        Self { shared: Arc::new(shared), owner: Owner::default() }
    }

    /// The same board for another client. Two clients' launches never overlap, and a design is
    /// loaded afresh between two users, so that nothing stays behind in its RAMs.
    pub fn for_client(&self, client: u64, user: u32) -> Self {
        self.shared.has_clients.store(true, Ordering::Relaxed);
        Self { shared: self.shared.clone(), owner: Owner { client, user, program: 0 } }
    }

    pub fn board(&self) -> &BoardInfo {
        &self.shared.board
    }

    pub fn status(&self) -> DriverStatus {
        let state = self.shared.state.lock();
        DriverStatus { waiting: state.turns.waiting(), ..state.controller.status() }
    }

    fn launch(&self, launch: &Launch, job: &Job) -> Outcome {
        let Accepted { binary, owner, hold } = downcast(&*launch.program)?;
        let plan = Plan::new(&self.shared, binary, launch)?;
        if launch.range.global.contains(&0) {
            let now = self.now();
            return Ok(Span { start: now, end: now });
        }
        let mut state = self.shared.state.lock();
        if owner.program != 0 {
            hold.get_or_init(|| {
                state.turns.hold(self.owner.client);
                Hold(self.shared.clone(), self.owner.client)
            });
        }
        let ticket = state.turns.join(*owner, *binary.hash(), launch.kernel);
        while !state.turns.may_start(ticket) && !job.is_cancelled() {
            self.shared.changed.wait_for(&mut state, CANCEL_CHECK);
        }
        let outcome = if job.is_cancelled() {
            Err(sentences::cancelled(plan.kernel()))
        } else {
            let State { controller, turns, .. } = &mut *state;
            turns.start(ticket, || controller.prepare(binary, *owner)).and_then(|()| {
                state.controller.start(ticket, plan, job.clone());
                self.shared.changed.notify_all();
                self.await_landing(&mut state, ticket)
            })
        };
        state.turns.leave(ticket);
        self.shared.clock.store(state.controller.board.now(), Ordering::Relaxed);
        self.shared.changed.notify_all();
        outcome
    }

    fn await_landing(&self, state: &mut MutexGuard<State>, ticket: turns::Ticket) -> Outcome {
        let mut driving = false;
        loop {
            if let Some(outcome) = state.controller.take_outcome(ticket) {
                state.driven &= !driving;
                return outcome;
            }
            if state.driven && !driving {
                self.shared.changed.wait(state);
                continue;
            }
            (state.driven, driving) = (true, true);
            if state.controller.stands_still() {
                self.shared.changed.wait_for(state, CANCEL_CHECK);
            }
            if state.controller.step() {
                self.shared.changed.notify_all();
            }
            self.shared.clock.store(state.controller.board.now(), Ordering::Relaxed);
            MutexGuard::bump(state);
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.state.lock().turns.let_go(self.owner.client);
        self.shared.changed.notify_all();
    }
}

impl Device for Driver {
    fn info(&self) -> &DeviceInfo {
        &self.shared.info
    }

    fn hold(&self) -> Result<()> {
        self.shared.state.lock().turns.hold(self.owner.client);
        Ok(())
    }

    fn allocate(&self, size: u64) -> Result<Buffer> {
        Ok(Arc::new(Allocation::new(&self.shared, size)?))
    }

    fn load(&self, binary: &Arc<Binary>) -> Result<Program> {
        admission::admit(binary, &self.shared.board)
            .map_err(|cause| ErrorKind::InvalidBinary.because(cause))?;
        static PROGRAMS: AtomicU64 = AtomicU64::new(1);
        let program =
            if binary.manifest().channels.is_empty() { 0 } else { PROGRAMS.fetch_add(1, Ordering::Relaxed) };
        Ok(Arc::new(Accepted {
            binary: binary.clone(),
            owner: Owner { program, ..self.owner },
            hold: OnceLock::new(),
        }))
    }

    fn now(&self) -> u64 {
        if let Some(state) = self.shared.state.try_lock() {
            self.shared.clock.store(state.controller.board.now(), Ordering::Relaxed);
        }
        self.shared.clock.load(Ordering::Relaxed)
    }

    fn run(&self, work: Work, job: &Job) -> Outcome {
        if let Work::Launch(launch) = &work {
            return self.launch(launch, job);
        }
        let start = self.now();
        memory::transfer(&self.shared, &work, job)?;
        Ok(Span { start, end: self.now() })
    }
}

//! Decides which launch may use the board next.
//!
//! Launches start in the order in which they came, but the loaded design keeps the board for a turn
//! that is long beside the time to load one. Its kernels run at the same time, each one launch at a time.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::Result;

const SHORTEST_TURN: Duration = Duration::from_millis(10);
/// A turn lasts this many times as long as loading its design took.
const TURN_PER_LOAD: u32 = 4;

pub(super) type Ticket = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Owner {
    pub client: u64,
    pub user: u32,
    /// Each program with channels has a number, as it has a state of its own. All others have 0.
    pub program: u64,
}

/// Whose design, and which.
type Claim = (Owner, [u8; 32]);

struct Entry {
    claim: Claim,
    kernel: usize,
    /// Whether it started within its claim's turn, once it has started.
    started_in_turn: Option<bool>,
}

#[derive(Default)]
pub(super) struct Turns {
    next: Ticket,
    entries: BTreeMap<Ticket, Entry>,
    /// Clients that want the board alone, each with the last ticket before it asked. The first has it.
    /// A client is there once for each time that it asked.
    holds: VecDeque<(u64, Ticket)>,
    /// Who has the board, and until when.
    turn: Option<(Claim, Instant)>,
    /// Whether the turn was over when the entries last changed. All waiters judge by the same answer.
    over: bool,
}

impl Turns {
    pub fn join(&mut self, owner: Owner, design: [u8; 32], kernel: usize) -> Ticket {
        if self.entries.is_empty() {
            self.look_at_clock();
        }
        self.next += 1;
        self.entries.insert(self.next, Entry { claim: (owner, design), kernel, started_in_turn: None });
        self.next
    }

    pub fn leave(&mut self, ticket: Ticket) {
        self.entries.remove(&ticket);
        self.look_at_clock();
    }

    pub fn hold(&mut self, client: u64) {
        match self.holds.iter().position(|&(other, _)| other == client) {
            Some(place) => self.holds.insert(place, self.holds[place]),
            None => self.holds.push_back((client, self.next)),
        }
    }

    /// Undoes one `hold`.
    pub fn release(&mut self, client: u64) {
        if let Some(place) = self.holds.iter().position(|&(other, _)| other == client) {
            self.holds.remove(place);
        }
    }

    pub fn let_go(&mut self, client: u64) {
        self.holds.retain(|&(other, _)| other != client);
    }

    pub fn waiting(&self) -> usize {
        self.entries.values().filter(|entry| entry.started_in_turn.is_none()).count()
    }

    /// Whether a hold keeps a launch back: a later one of another client, or the holder's own while
    /// others' earlier ones remain.
    fn is_barred(&self, ticket: Ticket, entry: &Entry) -> bool {
        let Some(&(holder, since)) = self.holds.front().filter(|(_, since)| ticket > *since) else {
            return false;
        };
        entry.claim.0.client != holder
            || self.entries.range(..=since).any(|(_, it)| it.claim.0.client != holder)
    }

    pub fn may_start(&self, ticket: Ticket) -> bool {
        let mut running = self.entries.values().filter(|entry| entry.started_in_turn.is_some());
        let idle = running.clone().next().is_none();
        let oldest = self.waiters().next().map(|(&ticket, _)| ticket);
        let entry = &self.entries[&ticket];
        if self.is_barred(ticket, entry) {
            return false;
        }
        if !self.holds_turn(entry) {
            let turn_is_used = !self.over && self.waiters().any(|(_, other)| self.holds_turn(other));
            return idle && oldest == Some(ticket) && !turn_is_used;
        }
        let rivals = self.entries.iter().filter(|(_, other)| other.claim == entry.claim);
        let kernel_is_taken = rivals
            .filter(|(_, other)| other.kernel == entry.kernel)
            .any(|(&other, it)| other < ticket || it.started_in_turn.is_some());
        // A running kernel may be waiting for this one, so a turn lasts as long as what it started.
        let in_turn = !self.over || running.any(|other| other.started_in_turn == Some(true));
        !kernel_is_taken && (in_turn || !self.is_contested(ticket))
    }

    /// Marks a launch as running, once `prepare` has made the board ready for it.
    pub fn start(&mut self, ticket: Ticket, prepare: impl FnOnce() -> Result<()>) -> Result<()> {
        let began = Instant::now();
        prepare()?;
        if !self.holds_turn(&self.entries[&ticket]) {
            let length = SHORTEST_TURN.max(began.elapsed() * TURN_PER_LOAD);
            (self.turn, self.over) = (Some((self.entries[&ticket].claim, Instant::now() + length)), false);
        }
        // With channels it may wait for a launch that is yet to come, so it keeps the turn going.
        let in_turn = !self.over || !self.is_contested(ticket) || self.entries[&ticket].claim.0.program != 0;
        self.entries.entry(ticket).and_modify(|entry| entry.started_in_turn = Some(in_turn));
        Ok(())
    }

    /// Whether a launch of another claim has waited for longer than this one.
    fn is_contested(&self, ticket: Ticket) -> bool {
        self.waiters().any(|(&other, entry)| other < ticket && !self.holds_turn(entry))
    }

    fn holds_turn(&self, entry: &Entry) -> bool {
        self.turn.is_some_and(|(claim, _)| claim == entry.claim)
    }

    fn waiters(&self) -> impl Iterator<Item = (&Ticket, &Entry)> {
        self.entries
            .iter()
            .filter(|&(&ticket, it)| it.started_in_turn.is_none() && !self.is_barred(ticket, it))
    }

    fn look_at_clock(&mut self) {
        self.over = self.turn.is_none_or(|(_, end)| Instant::now() >= end);
    }
}

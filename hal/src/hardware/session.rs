//! The host's end of a shell's protocol: epochs, many requests in flight, and sending again what is lost.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gatecl_boards::frames::{GREETING, HEADER_WORDS, MAX_DATA_WORDS, Operation, VERSION};

use super::unavailable;
use crate::Result;

const LONGEST_WAIT: Duration = Duration::from_secs(2);
const ROUND_TRIPS_WAITED: u32 = 3;
/// A request is lost once one that was sent more than so many after it is answered.
const OVERTAKEN_BY: u64 = 3;
/// No two requests of an epoch have one number.
const MOST_IN_EPOCH: usize = 1 << 15;
/// A new host starts so far ahead of the shell, past any frames of the last that are still on their way.
const EPOCHS_SKIPPED: u32 = 1 << 16;
const VERSION_1_DATA_WORDS: usize = 256;

/// Carries frames, and may lose, damage, repeat or reorder them.
pub(super) trait Wire: Send {
    fn send(&mut self, frame: &[u8]) -> Result<()>;

    /// The next frame, if one comes within about `limit`.
    fn receive(&mut self, limit: Duration) -> Result<Option<Vec<u8>>>;

    /// The shortest silence that means a loss.
    fn least_wait(&self) -> Duration;

    /// The requests that keep it busy.
    fn window(&self) -> usize;
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub operation: Operation,
    pub flags: u8,
    pub address: u32,
    pub value: u32,
    pub data: &'a [u8],
}

impl Request<'_> {
    pub fn new(operation: Operation, address: u32, value: u32) -> Self {
        Self { operation, flags: 0, address, value, data: &[] }
    }
}

#[derive(Default)]
pub(super) struct Reply {
    version: u8,
    number: u16,
    epoch: u32,
    pub status: u8,
    pub value: u32,
    pub stray: u32,
    pub data: Vec<u8>,
}

struct Unanswered {
    index: usize,
    number: u16,
    frame: Vec<u8>,
    /// Counts all that has been sent.
    turn: u64,
    /// `None` once it is repeated, as the answer may then be to either copy.
    sent: Option<Instant>,
}

pub(super) struct Session {
    wire: Box<dyn Wire>,
    /// The shell's.
    pub version: u8,
    epoch: u32,
    number: u16,
    turn: u64,
    /// Grows after each silence, and else follows the round trip.
    wait: Duration,
}

impl Session {
    /// `None` if no shell answers within `patience`. An earlier session's `epoch` is never gone back on.
    pub fn greet(wire: Box<dyn Wire>, epoch: u32, patience: Duration) -> Result<Option<Self>> {
        // Replies to an earlier process may still be on their way.
        let number = (std::process::id() as u16).reverse_bits() ^ epoch as u16;
        let mut session = Self { wait: wire.least_wait(), wire, version: VERSION, epoch, number, turn: 0 };
        let greeting = Request { flags: GREETING, ..Request::new(Operation::Status, 0, 0) };
        let Some([reply]) =
            session.exchange(&[greeting], patience)?.and_then(|it| <[_; 1]>::try_from(it).ok())
        else {
            return Ok(None);
        };
        let latest = if is_after(epoch, reply.epoch) && epoch != 0 { epoch } else { reply.epoch };
        Ok(Some(Self { version: reply.version, epoch: latest.wrapping_add(EPOCHS_SKIPPED), ..session }))
    }

    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    pub fn most_data_words(&self) -> usize {
        if self.version == 1 { VERSION_1_DATA_WORDS } else { MAX_DATA_WORDS }
    }

    /// The shell may carry them out in any order. `None` once it has answered nothing for `patience`.
    pub fn exchange(&mut self, requests: &[Request], patience: Duration) -> Result<Option<Vec<Reply>>> {
        let mut replies = Vec::new();
        replies.resize_with(requests.len(), Reply::default);
        for (requests, replies) in requests.chunks(MOST_IN_EPOCH).zip(replies.chunks_mut(MOST_IN_EPOCH)) {
            if !self.run_epoch(requests, replies, patience)? {
                return Ok(None);
            }
        }
        Ok(Some(replies))
    }

    fn run_epoch(&mut self, requests: &[Request], replies: &mut [Reply], patience: Duration) -> Result<bool> {
        self.epoch = self.epoch.wrapping_add(1);
        let window = if self.version == 1 { 1 } else { self.wire.window() };
        let (mut unsent, mut waiting) = (requests.iter().enumerate(), VecDeque::new());
        let (mut heard, mut retried) = (Instant::now(), Instant::now());
        loop {
            for (index, request) in unsent.by_ref().take(window - waiting.len()) {
                self.number = self.number.wrapping_add(1);
                waiting.push_back(self.send(Unanswered {
                    index,
                    number: self.number,
                    frame: self.encode(request),
                    turn: 0,
                    sent: Some(Instant::now()),
                })?);
            }
            if waiting.is_empty() || heard.elapsed() >= patience {
                return Ok(waiting.is_empty());
            }
            let limit = (retried + self.wait).min(heard + patience).saturating_duration_since(Instant::now());
            let frame = self.wire.receive(limit)?;
            let reply = frame.as_deref().map(decode).transpose()?.flatten();
            let place =
                reply.as_ref().and_then(|reply| waiting.iter().position(|it| it.number == reply.number));
            match reply.zip(place) {
                Some((reply, place)) if self.is_current(&requests[waiting[place].index], &reply)? => {
                    let answered = waiting.remove(place).expect("it was found");
                    replies[answered.index] = reply;
                    (heard, retried) = (Instant::now(), Instant::now());
                    let Some(sent) = answered.sent else { continue };
                    let enough = (self.wait / 2).max(sent.elapsed() * ROUND_TRIPS_WAITED);
                    self.wait = enough.min(LONGEST_WAIT).max(self.wire.least_wait());
                    while let Some(lost) = waiting.pop_front_if(|it| it.turn + OVERTAKEN_BY < answered.turn) {
                        waiting.push_back(self.send_again(lost)?);
                    }
                }
                _ if retried.elapsed() >= self.wait => {
                    (self.wait, retried) = ((self.wait * 3 / 2).min(LONGEST_WAIT), Instant::now());
                    let oldest = waiting.pop_front().expect("one is waiting");
                    waiting.push_back(self.send_again(oldest)?);
                }
                _ => {}
            }
        }
    }

    fn is_current(&self, request: &Request, reply: &Reply) -> Result<bool> {
        if request.flags & GREETING != 0 || self.version == 1 {
            return Ok(true);
        }
        match is_after(reply.epoch, self.epoch) {
            true => Err(unavailable("another program has taken the board; gatecld lets several share one")),
            false => Ok(reply.epoch == self.epoch),
        }
    }

    fn send(&mut self, request: Unanswered) -> Result<Unanswered> {
        self.turn += 1;
        self.wire.send(&request.frame).map(|()| Unanswered { turn: self.turn, ..request })
    }

    fn send_again(&mut self, request: Unanswered) -> Result<Unanswered> {
        tracing::debug!("the link repeats a request");
        self.send(Unanswered { sent: None, ..request })
    }

    fn encode(&self, Request { operation, flags, address, value, data }: &Request) -> Vec<u8> {
        let head = u32::from(self.number) << 16 | u32::from(*flags) << 8 | *operation as u32;
        let header = [head, *address, *value, self.epoch].map(u32::to_le_bytes);
        let mut bytes = [header[..header_words(self.version)].as_flattened(), data].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
}

fn header_words(version: u8) -> usize {
    HEADER_WORDS - usize::from(version == 1)
}

/// Epochs wrap around.
fn is_after(a: u32, b: u32) -> bool {
    a.wrapping_sub(b) as i32 > 0
}

/// `None` for a damaged frame.
fn decode(frame: &[u8]) -> Result<Option<Reply>> {
    let whole =
        frame.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
    let Some((body @ &[version, status, low, high, ..], _)) = whole else { return Ok(None) };
    if !(1..=VERSION).contains(&version) {
        let cause = format!("the board's shell has version {version}, and this gatecl speaks 1 to {VERSION}");
        return Err(unavailable(cause));
    }
    Ok(body.split_at_checked(header_words(version) * 4).map(|(header, data)| {
        let word = |at: usize| header.as_chunks().0.get(at).copied().map_or(0, u32::from_le_bytes);
        let number = u16::from_le_bytes([low, high]);
        Reply { version, number, epoch: word(3), status, value: word(1), stray: word(2), data: data.to_vec() }
    }))
}

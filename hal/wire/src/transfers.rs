//! Reads and writes over a link, in pieces of which several travel at once.

use std::collections::VecDeque;
use std::sync::Arc;

use gatecl_hal::{ErrorKind, HostBytes, Job, Layout, Outcome, Result, Shape, Span};
use parking_lot::{Condvar, Mutex};

use super::connection::{Link, Sent, Wait};
use super::{Call, Handle, PIECE_BYTES, Piece, Staging, Task};

const PIECES_AT_ONCE: usize = 4;

/// The client's account of the staging area.
pub(super) struct Slots {
    staging: Staging,
    free: Mutex<Vec<usize>>,
    freed: Condvar,
}

struct Slot<'a>(&'a Slots, usize);

impl Slots {
    pub fn new(staging: Staging) -> Self {
        Self { staging, free: Mutex::new((0..Staging::SLOTS).collect()), freed: Condvar::new() }
    }

    fn take(&self, wait: bool) -> Option<Slot<'_>> {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| wait && free.is_empty());
        free.pop().map(|index| Slot(self, index))
    }
}

impl Slot<'_> {
    fn bytes(&self) -> HostBytes {
        self.0.staging.slot(self.1).expect("only real slots are free")
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.free.lock().push(self.1);
        self.0.freed.notify_one();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Write,
    Read,
}

pub(super) struct Transfer<'a> {
    pub link: &'a Arc<Link>,
    pub device: usize,
    pub direction: Direction,
    pub handle: Handle,
    pub host: &'a HostBytes,
}

/// A piece that has left, and where its bytes lie in the host's memory.
struct Travelling<'a> {
    sent: Sent,
    piece: Piece,
    on_host: Layout,
    slot: Option<Slot<'a>>,
}

impl<'a> Transfer<'a> {
    pub fn run(&self, shape: Shape, buffer_size: u64, job: &Job) -> Outcome {
        match self.direction {
            Direction::Write => shape.rows(self.host.size(), buffer_size).map(drop)?,
            Direction::Read => shape.rows(buffer_size, self.host.size()).map(drop)?,
        }
        let is_one_piece = shape.extent.into_iter().fold(1, u64::saturating_mul) <= PIECE_BYTES as u64;
        let wait = if is_one_piece { Wait::ForReply } else { Wait::No };
        let mut travelling = VecDeque::new();
        let mut whole: Option<Span> = None;
        let mut receive = |piece| {
            let span = self.receive(piece)?;
            let Span { start, end } = whole.unwrap_or(span);
            whole = Some(Span { start: start.min(span.start), end: end.max(span.end) });
            Ok(())
        };
        let mut outcome = pieces(shape).try_for_each(|shape| {
            if job.is_cancelled() {
                return Err(ErrorKind::Cancelled.because("the transfer was cancelled"));
            }
            // Waiting for a slot while holding some would let two transfers wait for each other.
            let slot = loop {
                if travelling.len() < PIECES_AT_ONCE {
                    let Some(slots) = &self.link.slots else { break None };
                    if let Some(slot) = slots.take(travelling.is_empty()) {
                        break Some(slot);
                    }
                }
                travelling.pop_front().map_or(Ok(()), &mut receive)?;
            };
            travelling.push_back(self.send(shape, slot, wait)?);
            Ok(())
        });
        for piece in travelling {
            outcome = outcome.and(receive(piece));
        }
        outcome.map(|()| whole.unwrap_or_default())
    }

    fn send(&self, shape: Shape, slot: Option<Slot<'a>>, wait: Wait) -> Result<Travelling<'a>> {
        let is_write = self.direction == Direction::Write;
        let (on_host, layout) = if is_write { (shape.from, shape.to) } else { (shape.to, shape.from) };
        let piece =
            Piece { buffer: self.handle, layout, extent: shape.extent, slot: slot.as_ref().map(|it| it.1) };
        let mut payload = Vec::new();
        if is_write {
            let packed = slot.as_ref().map(Slot::bytes).unwrap_or_else(|| {
                payload = vec![0; piece.bytes() as usize];
                // SAFETY: the payload is not touched until the copy below is done.
                unsafe { HostBytes::borrowed(payload.as_mut_ptr(), payload.len()) }
            });
            self.host.send_to(&packed, Shape { to: piece.packed(), ..shape })?;
        }
        let task = if is_write { Task::Write(piece) } else { Task::Read(piece) };
        let call = Call::Submit { device: self.device, after: Vec::new(), task };
        Ok(Travelling { sent: self.link.send(call, &payload, &[], Job::new(), wait)?, piece, on_host, slot })
    }

    fn receive(&self, Travelling { sent, piece, on_host, slot }: Travelling) -> Outcome {
        let span = sent.job.wait()?;
        if self.direction == Direction::Read {
            let payload = sent.payload.get().map_or(&[][..], Vec::as_slice);
            // SAFETY: the payload outlives the copy, which only reads it.
            let packed = slot
                .as_ref()
                .map_or(unsafe { HostBytes::borrowed(payload.as_ptr(), payload.len()) }, Slot::bytes);
            packed.copy_to(self.host, Shape { from: piece.packed(), to: on_host, extent: piece.extent })?;
        }
        Ok(span)
    }
}

/// Cuts a checked shape into boxes of `PIECE_BYTES` at most.
fn pieces(shape: Shape) -> impl Iterator<Item = Shape> {
    let mut room = PIECE_BYTES as u64;
    let step = shape.extent.map(|length| {
        let step = length.clamp(1, room);
        room /= step;
        step
    });
    let extent = if shape.extent.contains(&0) { [0; 3] } else { shape.extent };
    let starts = move |axis: usize| (0..extent[axis]).step_by(step[axis] as usize);
    let corners = starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    corners.map(move |corner| {
        let moved = |layout: Layout| Layout { offset: layout.at(corner[1], corner[2]) + corner[0], ..layout };
        let extent = [0, 1, 2].map(|axis| step[axis].min(extent[axis] - corner[axis]));
        Shape { from: moved(shape.from), to: moved(shape.to), extent }
    })
}

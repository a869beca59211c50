//! Holds back ready launches of a kernel that runs one launch at a time.
//!
//! Each would otherwise take a thread only to wait in its device, and enough of them would leave no
//! thread for the kernel that they are waiting for.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use gatecl_hal::DeviceKind;
use parking_lot::Mutex;

use super::event::Event;
use super::kernel::Code;
use super::scheduler;
use crate::edge::Ref;

/// So many launches on their way hide the round trip to a daemon.
const REMOTE_WIDTH: usize = 16;

/// A kernel of one loaded program.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SerialKernel {
    program: usize,
    index: usize,
    is_remote: bool,
}

#[derive(Default)]
struct Line {
    admitted: usize,
    waiting: VecDeque<Ref<Event>>,
}

/// Only kernels that have an admitted launch are here.
static LINES: Mutex<BTreeMap<SerialKernel, Line>> = Mutex::new(BTreeMap::new());

impl SerialKernel {
    /// `None` for a kernel whose launches may overlap.
    pub fn of(code: &Code) -> Option<SerialKernel> {
        let is_hardware = matches!(code.device.info().kind, DeviceKind::Accelerator(_));
        (is_hardware || code.binary.manifest().uses_channels(code.manifest())).then(|| SerialKernel {
            program: Arc::as_ptr(&code.loaded).addr(),
            index: code.index,
            is_remote: code.device.is_remote(),
        })
    }

    /// Passes a ready launch on to the scheduler, now or in its turn.
    pub fn join(self, launch: Ref<Event>) {
        self.update(|line| line.waiting.push_back(launch));
    }

    /// For a launch that was passed on, and is done with its device.
    pub fn leave(self) {
        self.update(|line| line.admitted -= 1);
    }

    fn update(self, change: impl FnOnce(&mut Line)) {
        let mut lines = LINES.lock();
        let ends = [lines.first_key_value(), lines.last_key_value()];
        let has_rival = ends.into_iter().flatten().any(|(other, _)| other.program != self.program);
        // A board keeps a design against a rival only while another launch of it waits there.
        let width = if self.is_remote { REMOTE_WIDTH } else { 1 + usize::from(has_rival) };
        let line = lines.entry(self).or_default();
        change(line);
        while line.admitted < width
            && let Some(launch) = line.waiting.pop_front()
        {
            line.admitted += 1;
            scheduler::make_ready(launch);
        }
        if line.admitted == 0 {
            lines.remove(&self);
        }
    }
}

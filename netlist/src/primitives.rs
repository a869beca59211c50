//! What holds state. Each primitive samples its inputs at the clock's edge.
//!
//! Some values are *undefined*: engines may differ in them, so a design never lets one decide what
//! is stored or what a port shows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Bits, Net, Op};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Register {
    pub value: Net,
    pub next: Net,
    /// An enable of `n` bits guards `n` equal lanes of the value.
    pub enable: Net,
    /// Brings back `initial`, whatever the enable.
    pub reset: Net,
    pub initial: Bits,
}

/// A RAM with two ports at most, or a ROM. A read gives what was there before that edge's write.
/// Of two writes to one word, the later port wins.
/// Past the depth, a read is undefined and a write does nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ram {
    pub name: String,
    pub width: u32,
    pub depth: u32,
    /// The first words at power-on; the rest are zero.
    pub initial: Vec<Bits>,
    pub reads: Vec<ReadPort>,
    pub writes: Vec<WritePort>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadPort {
    pub address: Net,
    /// `data` comes a cycle after an enabled read and stays until the next; it is zero at power-on.
    /// Without an enable the port is combinational.
    pub enable: Option<Net>,
    pub data: Net,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WritePort {
    pub address: Net,
    /// An enable of `n` bits guards `n` equal lanes of the word.
    pub enable: Net,
    pub data: Net,
}

/// Deeper FIFOs go to block RAM, which reads only at the clock's edge.
pub(crate) const DEEPEST_IN_LUTS: u32 = 64;

/// A queue whose oldest entry is on show. What is pushed shows in the next cycle.
/// A design never pushes when it is full, nor pops when it is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fifo {
    pub name: String,
    /// A power of two, from 2.
    pub depth: u32,
    pub push: Net,
    pub pop: Net,
    /// Empties it, whatever `push` and `pop`.
    pub clear: Net,
    pub not_empty: Net,
    pub full: Net,
    /// The parts of an entry; there may be none.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub input: Net,
    /// Undefined while the queue is empty.
    pub head: Net,
}

/// A pure datapath that never stalls. A token that enters in cycle `c` is at time `t` in `c + t`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    pub name: String,
    pub enter: Net,
    /// Drops every token at the edge, the entering one too.
    pub clear: Net,
    /// The tokens in it entered multiples of this many cycles apart, so a register holds a value that long.
    pub interval: u32,
    /// A step's operands come before it, and are ready by its `start`.
    pub steps: Vec<Step>,
    pub taps: Vec<Tap>,
    /// What Verilog and waveforms call some of the steps, by their indices.
    pub names: BTreeMap<u32, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub source: Source,
    pub width: u32,
    pub start: u32,
    /// The result is ready at `start + latency`; with 0 it chains within the cycle.
    pub latency: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// What the net shows when the token is at `start`.
    Input(Net),
    /// A net that does not change while there are tokens, so that it needs no delays.
    Steady(Net),
    /// The operands are indices of steps.
    Op(Op, SmallVec<[u32; 3]>),
}

/// Drives a net with something of the token that is at `time`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tap {
    pub net: Net,
    pub time: u32,
    /// The step whose result shows, undefined without a token; or else whether there is a token.
    pub step: Option<u32>,
}

impl Source {
    pub fn net(&self) -> Option<Net> {
        match *self {
            Source::Input(net) | Source::Steady(net) => Some(net),
            Source::Op(..) => None,
        }
    }

    /// Indices of steps.
    pub fn operands(&self) -> &[u32] {
        match self {
            Source::Op(_, operands) => operands,
            Source::Input(_) | Source::Steady(_) => &[],
        }
    }
}

impl Step {
    pub fn ready(&self) -> u32 {
        self.start + self.latency
    }
}

impl Pipeline {
    pub fn new(name: &str, enter: Net, clear: Net) -> Pipeline {
        Pipeline {
            name: name.into(),
            enter,
            clear,
            interval: 1,
            steps: Vec::new(),
            taps: Vec::new(),
            names: BTreeMap::new(),
        }
    }

    /// A step keeps its first name.
    pub fn name_step(&mut self, step: u32, name: &str) {
        self.names.entry(step).or_insert_with(|| name.into());
    }

    /// For each step, whether every token gets the same from it, so that it needs no delays.
    pub fn steady_steps(&self) -> Vec<bool> {
        let mut steady = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let fed = matches!(step.source, Source::Input(_));
            steady.push(!fed && step.source.operands().iter().all(|&it| steady[it as usize]));
        }
        steady
    }

    /// Each time that a step's result is read, with that step.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (u32, u32)> {
        let operands =
            self.steps.iter().flat_map(|step| step.source.operands().iter().map(|&it| (it, step.start)));
        operands.chain(self.taps.iter().filter_map(|tap| Some((tap.step?, tap.time))))
    }

    /// Those that a step's result passes through.
    pub(crate) fn registers_until(&self, step: u32, time: u32) -> u32 {
        (time - self.steps[step as usize].ready()).div_ceil(self.interval)
    }

    /// For each step, the last time at which its result is read. A steady one needs no delays.
    pub fn last_uses(&self) -> Vec<u32> {
        let mut last: Vec<u32> = self.steps.iter().map(Step::ready).collect();
        let steady = self.steady_steps();
        for (step, time) in self.uses() {
            if !steady[step as usize] {
                last[step as usize] = last[step as usize].max(time);
            }
        }
        last
    }

    /// The last time at which a token matters.
    pub fn length(&self) -> u32 {
        self.steps.iter().map(Step::ready).chain(self.taps.iter().map(|tap| tap.time)).max().unwrap_or(0)
    }
}

//! Tells a deadlock on channels from a wait for a kernel that is yet to be launched. Every kind of
//! device judges by this, and so gives the same sentences.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use gatecl_bitstreams::{Fault, FaultKind, Kernel, Manifest};

use crate::{Error, ErrorKind};

/// How long a launch waits for a kernel that has failed, in case that is launched again.
pub(crate) const GRACE: Duration = Duration::from_secs(1);
/// After this long, the log says what a launch waits for.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub kernel: &'a Kernel,
    /// One of the kernel's `faults`.
    pub on: &'a Fault,
}

impl fmt::Display for Wait<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel `{}` waits", self.kernel.name)?;
        if let (Some(file), Some(line)) = (&self.on.file, self.on.line) {
            write!(f, " at {file}:{line}")?;
        }
        let state = if self.on.kind == FaultKind::ChannelFull { "full" } else { "empty" };
        write!(f, " on the channel `{}`, which is {state}", self.on.name.as_deref().unwrap_or_default())
    }
}

/// Each of its kernels waits for the next.
pub struct Chain<'a> {
    links: Vec<Wait<'a>>,
    end: End<'a>,
}

enum End<'a> {
    /// A kernel that does not wait.
    At(&'a str),
    Circle,
    /// No kernel is at the last channel's other end.
    Loose,
    /// That end is a stream, which has ended.
    Stream,
}

impl<'a> Chain<'a> {
    pub fn from(first: &'a Kernel, waits: &[Wait<'a>], manifest: &'a Manifest) -> Chain<'a> {
        let (mut links, mut name) = (Vec::<Wait>::new(), first.name.as_str());
        loop {
            let wait = match waits.iter().find(|it| it.kernel.name == name) {
                None => return Chain { links, end: End::At(name) },
                Some(_) if links.iter().any(|it| it.kernel.name == name) => {
                    return Chain { links, end: End::Circle };
                }
                Some(&wait) => wait,
            };
            links.push(wait);
            let channel = manifest.channels.iter().find(|it| Some(&it.name) == wait.on.name.as_ref());
            if channel.is_some_and(|it| it.stream.is_some()) {
                return Chain { links, end: End::Stream };
            }
            let other = channel
                .map(|it| if wait.on.kind == FaultKind::ChannelFull { &it.reader } else { &it.writer });
            let Some(Some(other)) = other else { return Chain { links, end: End::Loose } };
            name = other;
        }
    }

    /// The kernel at its end, which does not wait.
    pub fn awaited(&self) -> Option<&str> {
        if let End::At(name) = self.end { Some(name) } else { None }
    }
}

/// The error of a batch whose running kernels all wait, each at the start of one of the chains.
pub fn starved(chains: &[Chain]) -> Error {
    let mut texts: Vec<String> = chains.iter().map(Chain::to_string).collect();
    let all = texts.clone();
    texts.retain(|text| !all.iter().any(|other| other != text && other.ends_with(text)));
    ErrorKind::Fault.because(format!("every launch has ended or waits on a channel: {}", texts.join("; ")))
}

/// A failure's error, with what it does to the program's state.
pub fn emptied(error: &Error) -> Error {
    error.kind.because(format!("{error}; this emptied the program's channels"))
}

impl fmt::Display for Chain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.links.iter().map(Wait::to_string).collect::<Vec<_>>().join("; "))?;
        match self.end {
            End::At(name) => write!(f, ", for kernel `{name}`"),
            End::Circle => Ok(()),
            End::Loose => f.write_str(" and has no kernel at its other end"),
            End::Stream => f.write_str(", and whose stream has ended"),
        }
    }
}

/// What one loaded program's launches have come to.
#[derive(Default)]
pub struct Referee {
    /// The kernels whose launches failed, until any of them is launched again.
    failed: HashSet<String>,
    has_told: bool,
}

impl Referee {
    pub fn note_start(&mut self, kernel: &Kernel) {
        self.has_told = false;
        if self.failed.contains(&kernel.name) {
            self.failed.clear();
        }
    }

    pub fn note_failure(&mut self, kernel: &Kernel) {
        self.failed.insert(kernel.name.clone());
    }

    /// The error for a chain that has stood for this long, if it will never move.
    pub fn judge(&mut self, chain: &Chain, stood: Duration) -> Option<Error> {
        let End::At(awaited) = chain.end else {
            let start = if matches!(chain.end, End::Stream) { "" } else { "the kernels are deadlocked: " };
            return Some(ErrorKind::Fault.because(format!("{start}{chain}")));
        };
        if stood > GRACE && self.failed.contains(awaited) {
            return Some(ErrorKind::Fault.because(format!("{chain}, whose launch has failed")));
        }
        if stood > PATIENCE && !std::mem::replace(&mut self.has_told, true) {
            tracing::error!(
                "{chain}, and goes on waiting: kernels that share a channel need queues of their own, or one that is out of order"
            );
        }
        None
    }
}

//! `gatecl doctor --test`: loads a design, and tests the link and all of the memory.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use gatecl_boards::{BoardSpec, Link};
use gatecl_client::{Build, Request, Source, Target};
use gatecl_hal::{Argument, Buffer, Device, ErrorKind, Job, Launch, NdRange, Program, Slice, Work};

use super::Findings;
use crate::build;
use crate::files::size;
use crate::test::lend;

const SOURCE: &str = include_str!("memory.cl");
/// The link is tested with this share of the memory, within these sizes.
const LINK_SHARE: u64 = 128;
const LINK_BYTES: (u64, u64) = (1 << 10, 4 << 20);
const SINGLE_BYTES: u32 = 199;

const CHECK_BUILD: &str = "see the log above; a board with no open tools needs a bitstream of your own";
const CHECK_LOAD: &str =
    "check the power and the loader's cable, and run the board file's `load` command by hand";
const CHECK_NETWORK: &str = "check the cable and the switch, and that nothing else has the board's address";
const CHECK_LINE: &str = "try another USB cable, with no hub, or a lower `baud` in a copy of the board file";
const CHECK_MEMORY: &str =
    "check that the board file names this revision's DRAM and `bytes`; then try a lower `clock_mhz`";
const CHECK_MASKS: &str =
    "the DRAM's byte masks are not wired as LiteX's platform says: check the board's revision";

/// What the kernel does.
#[derive(Clone, Copy)]
enum Step {
    Fill,
    StoreBytes,
    Check,
}

struct Trial {
    device: Arc<dyn Device>,
    program: Program,
    found: Buffer,
}

pub fn run(name: Option<&str>, board: &BoardSpec, findings: &mut Findings) -> Result<()> {
    let (version, part) = (env!("CARGO_PKG_VERSION"), board.part.as_deref().unwrap_or("no part"));
    let system = nix::sys::utsname::uname()?;
    findings.fine(&format!(
        "gatecl {version} on Linux {} ({}) tests `{}`: {part}, {} MHz, {}",
        system.release().display(),
        system.machine().display(),
        board.name,
        board.clock_mhz,
        size(board.memory.bytes)
    ));
    let Some(binary) = findings.outcome("the test's design", CHECK_BUILD, || built(board))? else {
        return Ok(());
    };
    let Some(trial) = findings.outcome("loading", CHECK_LOAD, || Trial::load(name, &binary))? else {
        return Ok(());
    };
    let check_link = if matches!(board.link, Some(Link::Ethernet(_))) { CHECK_NETWORK } else { CHECK_LINE };
    findings.outcome(
        "the link",
        &format!("{check_link}; if the memory is wrong too, mend that first"),
        || trial.link(),
    )?;
    findings.outcome("the memory", CHECK_MEMORY, || trial.memory())?;
    findings.outcome("single bytes", CHECK_MASKS, || trial.single_bytes())?;
    Ok(())
}

/// A value, and what the user is told.
type Passed<T> = Result<(T, String)>;

impl Findings {
    fn outcome<T>(&mut self, what: &str, check: &str, test: impl FnOnce() -> Passed<T>) -> Result<Option<T>> {
        self.show()?;
        let outcome = test();
        match &outcome {
            Ok((_, told)) => self.fine(&format!("{what}: {told}")),
            Err(error) => self.problem(&format!("{what}: {error:#}"), check),
        }
        self.show()?;
        Ok(outcome.ok().map(|it| it.0))
    }
}

fn built(board: &BoardSpec) -> Passed<Arc<gatecl_bitstreams::Binary>> {
    let target = Target::Board(Box::new(board.clone()));
    let options = format!("-w -gatecl-lanes={}", board.memory.data_bits / 32);
    let request = Request::Build(Build::new(Source::OpenClC(SOURCE.into()), &options, target));
    let built = build::ask(&request).map_err(|failure| anyhow!("{}", failure.log.trim_end()))?;
    let routed = built.log.lines().find(|it| it.starts_with("routed for"));
    Ok((built.binary.clone(), routed.unwrap_or("built").into()))
}

impl Trial {
    fn load(name: Option<&str>, binary: &Arc<gatecl_bitstreams::Binary>) -> Passed<Trial> {
        let (began, stated) = (Instant::now(), gatecl_hal::setting("GATECL_BOARD"));
        let device: Arc<dyn Device> = Arc::new(gatecl_devices::open_board(name.or(stated.as_deref()))?);
        let trial = Trial { program: device.load(binary)?, found: device.allocate(12)?, device };
        trial.launch(&trial.device.allocate(4)?, Step::Fill, 0, 0, 0)?;
        let told = format!(
            "a kernel ran on {} after {:.1} s",
            trial.device.info().name,
            began.elapsed().as_secs_f64()
        );
        Ok((trial, told))
    }

    fn launch(&self, words: &Buffer, step: Step, count: u32, first: u32, flip: u32) -> Result<()> {
        let whole = |buffer| Argument::Buffer(Some(Slice::whole(buffer)));
        let values = [count, first, flip, step as u32].map(|it| Argument::Value(it.to_le_bytes().into()));
        let args = [whole(words)].into_iter().chain(values).chain([whole(&self.found)]).collect();
        let launch = Launch {
            program: self.program.clone(),
            kernel: 0,
            range: NdRange::linear(1),
            args,
            printf: None,
        };
        Ok(self.device.run(Work::Launch(launch), &Job::new()).map(drop)?)
    }

    fn read(&self, buffer: &Buffer) -> Result<Vec<u8>> {
        let mut bytes = vec![0; buffer.size() as usize];
        lend(&self.device, &mut bytes, |to, shape| Work::Read { from: buffer.clone(), to, shape })?;
        Ok(bytes)
    }

    fn holding(&self, bytes: &mut [u8]) -> Result<Buffer> {
        let buffer = self.device.allocate(bytes.len() as u64)?;
        lend(&self.device, bytes, |from, shape| Work::Write { from, to: buffer.clone(), shape })?;
        Ok(buffer)
    }

    fn link(&self) -> Passed<()> {
        let count = (self.device.info().memory_bytes / LINK_SHARE).clamp(LINK_BYTES.0, LINK_BYTES.1);
        let (mut sent, began) = (noise(count), Instant::now());
        let buffer = self.holding(&mut sent)?;
        let (there, back) = (began.elapsed(), self.read(&buffer)?);
        let wrong = sent.iter().zip(&back).filter(|it| it.0 != it.1).count();
        ensure!(wrong == 0, "{wrong} of {count} bytes came back wrong");
        let [to, from] = [there, began.elapsed() - there].map(|it| count as f64 / it.as_secs_f64() / 1e6);
        Ok(((), format!("{} went there at {to:.2} MB/s, and back at {from:.2} MB/s", size(count))))
    }

    /// All is filled before any is checked, so that two addresses of one cell show.
    fn memory(&self) -> Passed<()> {
        let (mut buffers, mut bytes) = (Vec::new(), 1 << self.device.info().max_allocation.ilog2());
        while bytes >= self.device.info().alignment {
            match self.device.allocate(bytes) {
                Err(error) if error.kind == ErrorKind::OutOfMemory => bytes /= 2,
                buffer => buffers.push(buffer?),
            }
        }
        let counts = buffers.iter().map(|it| (it.size() / 4) as u32);
        let firsts: Vec<u32> =
            counts.clone().scan(0, |next, it| Some(std::mem::replace(next, *next + it))).collect();
        for (flip, step) in [0, u32::MAX].into_iter().flat_map(|it| [(it, Step::Fill), (it, Step::Check)]) {
            for ((buffer, count), &first) in buffers.iter().zip(counts.clone()).zip(&firsts) {
                self.launch(buffer, step, count, first, flip)?;
                let found = self.read(&self.found)?;
                let [wrong, earliest, bits] = [0, 1, 2].map(|at| u32::from_le_bytes(found.as_chunks().0[at]));
                ensure!(
                    wrong == 0,
                    "{wrong} words are wrong in the bits {bits:#010x}, from byte {:#x} of a buffer of {}",
                    u64::from(earliest) * 4,
                    size(buffer.size())
                );
            }
        }
        let total: u64 = buffers.iter().map(|it| it.size()).sum();
        Ok(((), format!("{total} bytes, all but the test's own, hold two patterns")))
    }

    fn single_bytes(&self) -> Passed<()> {
        let mut expected = noise(u64::from(SINGLE_BYTES) * 5);
        let buffer = self.holding(&mut expected)?;
        self.launch(&buffer, Step::StoreBytes, SINGLE_BYTES, 0, 0)?;
        expected.iter_mut().step_by(5).zip(0..).for_each(|(byte, value)| *byte = value);
        let wrong = expected.iter().zip(self.read(&buffer)?).filter(|it| *it.0 != it.1).count();
        ensure!(wrong == 0, "{wrong} of {} bytes are wrong", expected.len());
        Ok(((), "they leave their neighbours alone".into()))
    }
}

/// The same in each run.
fn noise(count: u64) -> Vec<u8> {
    (0..count).map(|at| (at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

//! `gatecl test`: runs the cases of a test file on a board or its simulation, through `Device` alone.

mod array;
mod bind;
mod budget;
mod case;
mod compare;
mod crash;
mod data;
mod data_file;
mod element;
mod export;
mod file;
mod junit;
mod launch;
mod node;
mod npy;
mod programs;
mod report;
mod streams;
mod target;

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail};

use self::case::{Ready, Verdict};
pub use self::export::export;
use self::file::Case;
use self::junit::{Entry, Status};
pub use self::launch::lend;
use self::node::{Node, Text, quoted_list};
use self::programs::Programs;
pub use self::programs::target_of;
use self::report::Report;
use self::target::Target;
use crate::files;

/// The name in the report of all that comes before the first case.
const SET_UP: &str = "set-up";
const FAILED: u8 = 1;
pub const BROKEN: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is 0 if every case passed, 1 if one failed, and 2 if one could not be run."
)]
pub struct Test {
    /// The test file
    file: PathBuf,
    /// A board's name or file; `sim` and `sim:NAME` simulate [default: the one that a program would get]
    #[arg(long)]
    board: Option<String>,
    /// Run only this case; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// The seed of random data and stalls, in place of the file's
    #[arg(long)]
    seed: Option<u64>,
    /// Use this binary in place of the file's programs for its device; may be repeated
    #[arg(long = "binary", value_name = "FILE")]
    binaries: Vec<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Test {
    pub fn run(self) -> Result<ExitCode> {
        let text = Text::read(&self.file);
        let document = text.as_ref().map_err(copy).and_then(|text| Ok((text, text.parse(file::FORMAT)?)));
        let cases =
            document.as_ref().map_err(copy).and_then(|(text, root)| file::cases(&Node::root(text, root)));
        let named = cases.as_deref().map(file::files).unwrap_or_default();
        let inputs = [&named[..], &self.binaries, std::slice::from_ref(&self.file)].concat();
        let mut report = Report::new(self.junit.as_deref(), &self.file, &inputs)?;
        report.save_before(SET_UP, 1)?;
        if let Err(error) = cases.and_then(|cases| self.run_cases(cases, &mut report)) {
            report.entries.push(Entry::broken(SET_UP, 1, format!("{error:#}")));
            _ = report.save();
            return Err(error);
        }
        report.save()?;
        let [passed, failed, broken] =
            [Status::Passed, Status::Failed, Status::Broken].map(|it| junit::count(&report.entries, it));
        let rest = if broken > 0 { format!(", {broken} could not be run") } else { String::new() };
        writeln!(stdout(), "{passed} passed, {failed} failed{rest}")?;
        Ok(if broken > 0 {
            BROKEN
        } else if failed > 0 {
            FAILED
        } else {
            0
        }
        .into())
    }

    fn run_cases(&self, mut cases: Vec<Case>, report: &mut Report) -> Result<()> {
        if let Some(name) = self.cases.iter().find(|&name| cases.iter().all(|case| case.name != *name)) {
            let names = quoted_list(cases.iter().map(|case| &case.name));
            bail!("{} has no case `{name}`; it has {names}", self.file.display());
        }
        let (target, cpu) = (Target::open(self.board.as_deref())?, gatecl_devices::open_cpu()?);
        budget::choose(&mut cases, &target.board)?;
        cases.retain(|case| self.cases.is_empty() || self.cases.contains(&case.name));

        let mut programs = Programs::new(&self.binaries, target.device.info())?;
        writeln!(stdout(), "{} on {}", self.file.display(), target.device.info().name)?;
        for (case, number) in cases.iter().zip(1..) {
            report.save_before(&case.name, case.node.line())?;
            let (began, seed) = (Instant::now(), self.seed.unwrap_or(case.seed));
            let ready = Ready::new(case, seed, &target, &cpu, &mut programs);
            let heading = format!("[{number}/{}] {} ... ", cases.len(), case.name);
            write!(stdout(), "{heading}").and_then(|()| stdout().flush())?;
            let mut printed = String::new();
            let (status, text) = match ready.and_then(|ready| ready.run(&mut printed)) {
                Ok(Verdict::Passed(text)) => (Status::Passed, text),
                Ok(Verdict::Failed { lines, stalls }) => {
                    (Status::Failed, lines.join("\n") + &self.replay(case, &target, seed, stalls))
                }
                Err(error) => (Status::Broken, format!("{error:#}")),
            };
            show(&heading, status, &text)?;
            printed.lines().try_for_each(|line| writeln!(stdout(), "    {line}"))?;
            report.entries.push(Entry {
                name: case.name.clone(),
                line: case.node.line(),
                status,
                text,
                printed,
                time: began.elapsed(),
            });
        }
        Ok(())
    }

    /// The last lines of a failure: its seeds, and the command that runs it again with waveforms.
    fn replay(&self, case: &Case, target: &Target, seed: u64, stalls: Option<u64>) -> String {
        let (file, board, name) = (
            files::for_shell(&self.file),
            files::for_shell(&target.simulation),
            files::for_shell(&case.name),
        );
        let binaries: String =
            self.binaries.iter().map(|it| format!(" --binary={}", files::for_shell(it))).collect();
        let (under, setting) = match stalls {
            Some(seed) => (format!(", under the stalls of seed {seed}"), format!("GATECL_STALLS={seed} ")),
            None => Default::default(),
        };
        format!(
            "\nwith the data of seed {seed}{under}\nreplay: {setting}GATECL_WAVES=waves \
             gatecl test {file} --board {board} --case={name} --seed {seed}{binaries}"
        )
    }
}

fn copy(error: &Error) -> Error {
    anyhow!("{error:#}")
}

fn show(heading: &str, status: Status, text: &str) -> Result<()> {
    let mut out = stdout().lock();
    // The simulator's own progress may have taken the line.
    if out.is_terminal() {
        write!(out, "\r{heading}")?;
    }
    let word = match status {
        Status::Passed => return Ok(writeln!(out, "ok ({text})")?),
        Status::Failed => "FAILED",
        Status::Broken => "ERROR",
    };
    writeln!(out, "{word}")?;
    Ok(text.lines().try_for_each(|line| writeln!(out, "    {line}"))?)
}

//! `gatecl test`: runs the cases of a test file on a board or its simulation, through `Device` alone.

mod bind;
mod case;
mod compare;
mod crash;
mod data;
mod element;
mod file;
mod junit;
mod launch;
mod node;
mod npy;
mod programs;
mod target;

use std::io::{IsTerminal, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use self::case::{Ready, Verdict};
use self::file::Case;
use self::junit::{Entry, Status};
use self::node::{Node, Text, quoted_list};
use self::programs::Programs;
use self::target::Target;
use crate::files;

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
        self.junit
            .iter()
            .try_for_each(|report| files::keep_apart(report, self.binaries.iter().chain([&self.file])))?;
        // An earlier run's report must not outlive a run that is killed. A pipe is written only once.
        if self.junit.as_ref().is_some_and(|path| path.symlink_metadata().ok().is_none_or(|it| it.is_file()))
        {
            self.report_broken("the run did not come to its end".into())?;
        }
        let entries = self.run_cases().inspect_err(|error| _ = self.report_broken(format!("{error:#}")))?;
        self.report(&entries)?;
        let [passed, failed, broken] =
            [Status::Passed, Status::Failed, Status::Broken].map(|it| junit::count(&entries, it));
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

    fn report(&self, entries: &[Entry]) -> Result<()> {
        let Some(path) = &self.junit else { return Ok(()) };
        files::create_folder(&files::folder_of(path)?)?;
        files::write(path, &junit::xml(&self.file.to_string_lossy(), entries)?)
    }

    fn report_broken(&self, text: String) -> Result<()> {
        self.report(&[Entry {
            name: "set-up".into(),
            line: 1,
            status: Status::Broken,
            text,
            time: Duration::ZERO,
        }])
    }

    fn run_cases(&self) -> Result<Vec<Entry>> {
        let text = Text::read(&self.file)?;
        let document = text.parse(file::FORMAT)?;
        let mut cases = file::cases(&Node::root(&text, &document))?;
        if let Some(name) = self.cases.iter().find(|&name| cases.iter().all(|case| case.name != *name)) {
            let names = quoted_list(cases.iter().map(|case| &case.name));
            bail!("{} has no case `{name}`; it has {names}", self.file.display());
        }
        cases.retain(|case| self.cases.is_empty() || self.cases.contains(&case.name));

        let (target, cpu) = (Target::open(self.board.as_deref())?, gatecl_devices::open_cpu()?);
        let mut programs = Programs::new(&self.binaries, target.device.info())?;
        writeln!(stdout(), "{} on {}", self.file.display(), target.device.info().name)?;
        let mut entries = Vec::new();
        for (case, number) in cases.iter().zip(1..) {
            let (began, seed) = (Instant::now(), self.seed.unwrap_or(case.seed));
            let ready = Ready::new(case, seed, &target, &cpu, &mut programs);
            let heading = format!("[{number}/{}] {} ... ", cases.len(), case.name);
            write!(stdout(), "{heading}").and_then(|()| stdout().flush())?;
            let (status, text) = match ready.and_then(|ready| ready.run()) {
                Ok(Verdict::Passed(text)) => (Status::Passed, text),
                Ok(Verdict::Failed { lines, stalls }) => {
                    (Status::Failed, lines.join("\n") + &self.replay(case, &target, seed, stalls))
                }
                Err(error) => (Status::Broken, format!("{error:#}")),
            };
            show(&heading, status, &text)?;
            entries.push(Entry {
                name: case.name.clone(),
                line: case.node.line(),
                status,
                text,
                time: began.elapsed(),
            });
        }
        Ok(entries)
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

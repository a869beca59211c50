//! Keeps the file of `--junit` up to date, so that a run that is killed leaves the results so far.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::junit::{self, Entry};
use crate::files;
use crate::output::{self, Seal};

/// Up to this many cases and bytes of kernels' output, each case is saved at once. A longer report is saved once in [`PAUSE`].
const SAVED_SINGLY: usize = 1000;
const SAVED_SINGLY_BYTES: usize = 1 << 20;
const PAUSE: Duration = Duration::from_secs(1);
const SEAL: Seal = Seal("<!--", "-->");

pub struct Report {
    path: Option<PathBuf>,
    suite: String,
    /// Unlike a pipe or the standard output, which is written once.
    is_rewritable: bool,
    saved: Instant,
    pub entries: Vec<Entry>,
}

/// A report without a seal can be told only by its form.
fn is_unedited(text: &str) -> bool {
    const START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"";
    let has_form =
        || text.starts_with(START) && text.contains(" line=\"") && text.ends_with("</testsuites>\n");
    SEAL.is_intact_on(text).unwrap_or_else(has_form)
}

impl Report {
    /// Fails if `path` is a file that must stay.
    pub fn new(path: Option<&Path>, test_file: &Path, inputs: &[PathBuf]) -> Result<Report> {
        if let Some(path) = path {
            // Only then does a path such as `new/../k.cl` lead anywhere.
            files::create_folder(&files::folder_of(path)?)?;
            output::keep_apart(path, inputs)?;
            let is_own = || Ok(str::from_utf8(&files::read(path)?).is_ok_and(is_unedited));
            output::check_replaceable(path, "a report", is_own)?;
        }
        let is_rewritable = path.is_some_and(|path| {
            !path.exists() || path.is_file() && !output::is_same_file(path, "/dev/stdout".as_ref())
        });
        let (path, suite) = (path.map(Path::to_owned), test_file.to_string_lossy().into());
        Ok(Report { path, suite, is_rewritable, saved: Instant::now(), entries: Vec::new() })
    }

    /// Saves the results, and an error for the step that is next, in case the run ends there.
    pub fn save_before(&mut self, name: &str, line: usize) -> Result<()> {
        let is_long = self.entries.len() > SAVED_SINGLY
            || self.entries.iter().map(|entry| entry.printed.len()).sum::<usize>() > SAVED_SINGLY_BYTES;
        if !self.is_rewritable || is_long && self.saved.elapsed() < PAUSE {
            return Ok(());
        }
        self.entries.push(Entry::broken(name, line, "the run did not come to its end".into()));
        let saved = self.save();
        self.entries.pop();
        saved
    }

    pub fn save(&mut self) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        files::write(
            path,
            SEAL.put_on(str::from_utf8(&junit::xml(&self.suite, &self.entries)?)?).as_bytes(),
        )?;
        self.saved = Instant::now();
        Ok(())
    }
}

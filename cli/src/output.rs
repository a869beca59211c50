//! What a command may write over: nothing but what gatecl wrote, as gatecl left it.
//!
//! That spares every header, data file and piece of RTL, by whatever way a tool came to read it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gatecl_bitstreams::Binary;

use crate::files;

/// An empty file is free to take, as `mktemp` makes one, unless it is named like a source.
const SOURCES: [&str; 16] =
    ["c", "cl", "clh", "dat", "h", "hex", "hpp", "inc", "mem", "sv", "svh", "toml", "txt", "v", "vh", "xdc"];

/// A comment, by its two ends, that closes a text with the hash of all before it. An edit shows by that.
pub struct Seal(pub &'static str, pub &'static str);

impl Seal {
    fn start(&self) -> String {
        format!("{} unedited while this is the BLAKE3 of the lines above: ", self.0)
    }

    pub fn put_on(&self, text: &str) -> String {
        format!("{text}{}{} {}\n", self.start(), blake3::hash(text.as_bytes()), self.1)
    }

    /// `None` for a text that has none.
    pub fn is_intact_on(&self, text: &str) -> Option<bool> {
        text.rsplit_once(&self.start()).map(|(body, _)| self.put_on(body) == text)
    }
}

/// Links and other spellings of a path lead to the same.
fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|facts| facts.is_file()).map(|facts| (facts.dev(), facts.ino()))
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// A slip of the shell's completion must not cost anyone a source.
pub fn keep_apart(output: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let is_input = inputs.into_iter().any(|input| is_same_file(output, input.as_ref()));
    ensure!(!is_input, "{} is an input, so it cannot be the output too", output.display());
    Ok(())
}

/// Fails if `path` is a file that `is_own` does not know as an earlier output of this `kind`.
pub fn check_replaceable(path: &Path, kind: &str, is_own: impl FnOnce() -> Result<bool>) -> Result<()> {
    let Some(facts) = path.metadata().ok().filter(|facts| facts.is_file()) else { return Ok(()) };
    let is_placeholder = facts.len() == 0 && !SOURCES.contains(&&*files::extension(&path.canonicalize()?));
    ensure!(
        is_placeholder || is_own()?,
        "{} is not {kind} as gatecl wrote it, so it is not replaced; remove it, or write elsewhere",
        path.display()
    );
    Ok(())
}

pub fn write_binary(path: &Path, binary: &Binary) -> Result<()> {
    check_replaceable(path, "a binary", || {
        let mut start = Vec::new();
        let read =
            File::open(path).and_then(|it| it.take(Binary::MAGIC.len() as u64).read_to_end(&mut start));
        read.with_context(|| files::cannot_read(path))?;
        Ok(start == Binary::MAGIC)
    })?;
    files::write(path, binary.bytes())
}

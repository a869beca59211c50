//! Files as the other ends of streams. Each holds the items' bytes, one item after the other.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use gatecl_bitstreams::Manifest;

use super::{MOST_BYTES, StreamEnd, Streams};
use crate::{ErrorKind, Result, setting};

/// By the names of streams.
type Paths = BTreeMap<String, PathBuf>;

pub fn from_settings() -> Result<Paths> {
    let text = setting("GATECL_STREAMS").unwrap_or_default();
    let pair = |pair: &str| {
        let mistake = || {
            ErrorKind::Unavailable
                .because(format!("GATECL_STREAMS has `{pair}`, and takes NAME=FILE, by commas"))
        };
        pair.split_once('=').map(|(name, path)| (name.trim().into(), path.trim().into())).ok_or_else(mistake)
    };
    text.split(',').filter(|it| !it.trim().is_empty()).map(pair).collect()
}

impl Streams {
    /// A stream that `paths` lacks has the file of its own name, as in Intel's emulator.
    pub fn on_files(manifest: &Manifest, paths: &Paths) -> Result<Streams> {
        let mut streams = Streams::new(manifest, 0);
        let path_of =
            |end: &StreamEnd| paths.get(&end.stream.name).cloned().unwrap_or(end.stream.name.clone().into());
        let mut ends: Vec<_> = streams.ends_mut().collect();
        // No file is touched unless every input is there.
        ends.sort_by_key(|it| !it.is_input);
        let mut taken = Vec::new();
        for end in ends {
            let path = path_of(end);
            let opened = open(end, &path, &mut taken);
            let context =
                || format!("the stream `{}` cannot use the file {}", end.stream.name, path.display());
            opened.with_context(context).map_err(|cause| ErrorKind::Unavailable.caused_by(cause))?;
        }
        Ok(streams)
    }
}

/// `taken` has the files of the streams so far.
fn open(end: &mut StreamEnd, path: &Path, taken: &mut Vec<(u64, u64)>) -> anyhow::Result<()> {
    let plain_file = || path.metadata().ok().filter(Metadata::is_file);
    if end.is_input {
        let (mut items, each) = (Vec::new(), end.item_bytes);
        let too_long = "it is larger than the limit of 1 GiB";
        ensure!(plain_file().is_none_or(|it| it.len() <= MOST_BYTES as u64), too_long);
        let length = File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut items)?;
        ensure!(length <= MOST_BYTES, too_long);
        ensure!(length.is_multiple_of(each), "its {length} bytes are not whole items of {each}");
        end.feed(items);
    } else {
        if let Some(facts) = plain_file() {
            ensure!(!taken.contains(&(facts.dev(), facts.ino())), "another stream has it");
            ensure!(
                facts.len() == 0 || fs::read_to_string(record_of(path)).is_ok_and(|it| it == stamp(&facts)),
                "it is not as a stream left it, so it is not replaced; remove it, or name another"
            );
        }
        // The program may change its folder.
        let path = std::path::absolute(path)?;
        end.queue.get_mut().recording = Some(Recording { file: File::create(&path)?, path });
    }
    taken.extend(plain_file().map(|it| (it.dev(), it.ino())));
    Ok(())
}

/// Raw bytes cannot say who wrote them, so a hidden file beside them has their stamp.
fn record_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.gatecl", path.file_name().unwrap_or_default().display()))
}

fn stamp(facts: &Metadata) -> String {
    format!("{} {} {}.{:09}\n", facts.ino(), facts.len(), facts.mtime(), facts.mtime_nsec())
}

pub struct Recording {
    path: PathBuf,
    file: File,
}

impl Recording {
    pub fn append(&mut self, items: &[u8]) -> Result<()> {
        let failure =
            |error| ErrorKind::Unavailable.because(format!("cannot write {}: {error}", self.path.display()));
        let facts = self.file.write_all(items).and_then(|()| self.file.metadata()).map_err(failure)?;
        if facts.is_file() {
            // Without it, the next run only refuses the file.
            _ = fs::write(record_of(&self.path), stamp(&facts));
        }
        Ok(())
    }
}

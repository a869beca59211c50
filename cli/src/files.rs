//! Reading and writing, with the path in every error, and how paths and sizes are shown.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Of a binary, a bitstream or a program that is installed.
const MAX_BYTES: u64 = 1 << 30;

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, MAX_BYTES)
}

pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = |file: File| match file.metadata()?.len() {
        length if length > limit => Ok(length),
        // A pipe or a device does not know its length.
        _ => file.take(limit + 1).read_to_end(&mut bytes).map(|length| length as u64),
    };
    let length = File::open(path).and_then(read).with_context(|| cannot_read(path))?;
    ensure!(length <= limit, "{}: it is larger than the limit of {}", cannot_read(path), size(limit));
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    gatecl_textfile::read(path).with_context(|| cannot_read(path))
}

/// The text of a file whose bytes have been read.
pub fn text(bytes: Vec<u8>, path: &Path) -> Result<String> {
    gatecl_textfile::decode(bytes).with_context(|| cannot_read(path))
}

/// Replaces a file whole, or leaves it as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub fn write_program(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o777)
}

fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let replace = || -> io::Result<()> {
        // A device, a pipe or a link is written through.
        if path.symlink_metadata().is_ok_and(|facts| !facts.is_file()) {
            return fs::write(path, bytes);
        }
        // `tempfile_in` would put the temporary name into its error.
        let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let mut file = tempfile::Builder::new().make_in(folder_of(path)?, create)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn folder_of(file: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(file)?;
    path.pop();
    Ok(path)
}

/// In lower case, and empty if there is none.
pub fn extension(file: &Path) -> String {
    file.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether the reader of standard output has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog(1024) as usize).min(3);
    let figure = bytes as f64 / (1u64 << (10 * power)) as f64;
    format!("{} {}", (figure * 10.0).round() / 10.0, ["bytes", "KiB", "MiB", "GiB"][power])
}

/// As one word of a command that the user is to paste.
pub fn for_shell(word: impl AsRef<Path>) -> String {
    shlex::try_quote(&word.as_ref().to_string_lossy()).unwrap_or_default().into_owned()
}

/// As a shell would.
pub fn find_program(program: &Path) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let places = std::env::split_paths(&folders).map(|folder| folder.join(program));
    let mut places = places.chain((program.components().count() > 1).then(|| program.into()));
    places.find(|path| nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok())
}

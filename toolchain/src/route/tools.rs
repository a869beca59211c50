//! Runs a tool, and keeps its last complaints.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow, ensure};

/// Paths are relative to `folder`, since YoWASP's builds of the tools see no other.
pub fn run(folder: &Path, tool: &str, arguments: &[&str], hear: &mut dyn FnMut(&str)) -> Result<()> {
    let mut command = Command::new(gatecl_client::tool(tool));
    command.args(arguments).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::piped());
    command.envs(gatecl_client::cache_folder().map(|cache| ("YOWASP_CACHE_DIR", cache.join("tools/yowasp"))));
    // LiteX names some signals in the order of a set.
    command.env("PYTHONHASHSEED", "0");
    let failed =
        |error: io::Error| anyhow!("cannot run {tool}: {error}; put it on PATH, or run `make route-tools`");
    let mut child = command.spawn().map_err(failed)?;
    let mut complaints = Vec::new();
    for line in
        BufReader::new(child.stderr.take().expect("a pipe was asked for")).split(b'\n').map_while(Result::ok)
    {
        let line = String::from_utf8_lossy(&line);
        hear(&line);
        complaints.extend((!line.starts_with("Info:") && !line.trim().is_empty()).then(|| line.into_owned()));
    }
    let (status, last) = (child.wait().map_err(failed)?, &complaints[complaints.len().saturating_sub(5)..]);
    ensure!(status.success(), "{tool} failed ({status}):\n{}", last.join("\n"));
    Ok(())
}

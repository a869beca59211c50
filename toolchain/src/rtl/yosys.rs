//! Runs Yosys, and its SystemVerilog front end.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gatecl_bitstreams::{Hardware, Key, ManifestError};
use gatecl_client::{Failure, failure};
use gatecl_netlist::{Netlist, YOSYS_FIRST_PASSES, YOSYS_PASSES, settle_drivers};
use serde::Deserialize;
use serde_json::Value;

use super::sources::{Sources, VENDOR_FIFO};

/// As in Vivado, macros carry over from file to file, and delays and assertions have no effect.
const OPTIONS: &str = "--single-unit --allow-use-before-declare --ignore-timing --ignore-assertions \
    -Wno-unconnected-output-port --unroll-limit 1000000";

pub struct Yosys<'a> {
    /// Its `top` and the names of its parameters are identifiers.
    pub hardware: &'a Hardware,
    /// What the manifest's paths start from.
    pub directory: &'a Path,
}

pub struct Parsed {
    /// The syntax tree of each instance, with its parameters applied.
    pub tree: Value,
    pub included: Vec<PathBuf>,
}

pub fn cannot_stage(error: io::Error) -> Failure {
    failure(format!("cannot write Yosys's input: {error}"))
}

impl Yosys<'_> {
    pub fn parse(&self, sources: &Sources) -> Result<Parsed, Failure> {
        let log = self.read(sources, "--dump-ast --ast-compilation-only --show-parsed-files", None)?;
        let (before, tree) = log.split_at(log.find("\n{").unwrap_or_default());
        let mut reader = serde_json::Deserializer::from_str(tree);
        // A chain of `else if` nests as deep as it is long.
        reader.disable_recursion_limit();
        let tree = Value::deserialize(&mut reader)
            .map_err(|error| failure(format!("Yosys left no syntax tree: {error}")))?;
        let included =
            before.lines().filter_map(|line| line.strip_prefix("Parsing include file '")?.strip_suffix("'."));
        Ok(Parsed { tree, included: included.map(|path| self.directory.join(path)).collect() })
    }

    /// Gives the design, and the warnings.
    pub fn netlist(&self, sources: &Sources) -> Result<(Netlist, String), Failure> {
        let top = self.hardware.top.as_deref().unwrap_or_default();
        let folder = tempfile::tempdir().map_err(cannot_stage)?;
        let path = folder.path().join("design.json");
        let written = || fs::read(&path).map_err(|error| failure(format!("Yosys left no design: {error}")));
        let mut log = diagnostics(&self.read(sources, "--no-proc", Some(&path))?);
        let settled = settle_drivers(&written()?, top).map_err(failure)?;
        if String::from_utf8_lossy(&settled).contains(VENDOR_FIFO.0) {
            log += "note: gatecl's own xpm_fifo_sync stands in for AMD's, so cycle counts may differ from Vivado's\n";
        }
        fs::write(&path, settled).map_err(cannot_stage)?;
        run(yosys(&format!("read_json design.json; {YOSYS_PASSES}"))
            .current_dir(&folder)
            .arg("-o")
            .arg(&path))?;
        Ok((Netlist::from_yosys(&written()?, top).map_err(failure)?, log))
    }

    /// Runs the front end, and gives its log. With `json`, the design's cells go there.
    fn read(&self, sources: &Sources, flags: &str, json: Option<&Path>) -> Result<String, Failure> {
        let top = self.hardware.top.as_deref().unwrap_or_default();
        let folder = tempfile::tempdir().map_err(cannot_stage)?;
        let mut options = format!("--top {top}\n");
        // Only with the module in its name is a parameter that does not exist an error.
        options.extend(self.hardware.parameters.iter().map(|(name, &value)| match i32::try_from(value) {
            Ok(_) => format!("-G {top}.{name}={value}\n"),
            Err(_) => format!("-G \"{top}.{name}=64'sh{value:x}\"\n"),
        }));
        options += &sources.stage(folder.path()).map_err(cannot_stage)?;
        let path = folder.path().join("options");
        let options = fs::write(&path, options).and_then(|()| File::open(path)).map_err(cannot_stage)?;
        let passes = if json.is_some() { YOSYS_FIRST_PASSES } else { "" };
        let mut command = yosys(&format!("read_slang {OPTIONS} {flags} -f /dev/stdin; {passes}"));
        if let Some(json) = json {
            command.arg("-o").arg(json);
        }
        run(command.current_dir(self.directory).stdin(options))
    }
}

fn yosys(script: &str) -> Command {
    let mut command = Command::new(gatecl_client::tool("yosys"));
    command.args(["-Q", "-T", "-p", script]);
    command
}

fn run(command: &mut Command) -> Result<String, Failure> {
    let Output { status, stdout, stderr } = command.output().map_err(|error| {
        failure(format!("Yosys cannot be started ({error}); put 0.69 or later on PATH, or run `make eda`"))
    })?;
    let log = String::from_utf8_lossy(&stdout);
    if status.success() {
        return Ok(log.into());
    }
    let mut log = diagnostics(log.split_once("\n}\n").map_or(&log, |(_syntax_tree, rest)| rest));
    if !log.contains("error: ") {
        let cause = String::from_utf8_lossy(&stderr);
        log += &format!("error: Yosys, which must be 0.69 or later, failed ({status}): {cause}");
    }
    Err(gatecl_client::diagnostics::refusal(log))
}

/// A name in the manifest that the log of a failed run shows the RTL to lack.
pub fn unknown_name(hardware: &Hardware, log: &str) -> Option<ManifestError> {
    let (top, key) = (hardware.top.as_deref()?, Key::new("hardware"));
    let only = |error: &str| log.contains(error) && log.matches("error: ").count() == 1;
    if only("is not a valid top-level module") {
        return Some(key.at("top").error(format!("the RTL has no module `{top}` that can be the top")));
    }
    let unknown = |name: &&String| log.contains(&format!("path name '{name}'\ndefparam {top}.{name}="));
    let name = hardware.parameters.keys().find(unknown)?;
    Some(key.at("parameters").at(name).error(format!("`{top}` has no parameter `{name}`")))
}

/// The front end's warnings and errors, out of Yosys's log.
fn diagnostics(log: &str) -> String {
    let lines = log.lines().take_while(|line| !line.starts_with("Build "));
    let lines = lines.skip_while(|line| !line.contains("error: ") && !line.contains("warning: "));
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

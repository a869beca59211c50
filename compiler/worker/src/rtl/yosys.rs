//! Runs Yosys's SystemVerilog front end.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use gatecl_bitstreams::{Hardware, Key, ManifestError};
use gatecl_client::Failure;
use gatecl_netlist::YOSYS_PASSES;

use crate::build::failure;

/// Used only if the design has no module of this name.
const VENDOR_FIFO: (&str, &str) = ("gatecl_xpm_fifo_sync.sv", include_str!("xpm_fifo_sync.sv"));

/// As in Vivado, macros carry over from file to file, and delays and assertions have no effect.
const OPTIONS: &str = "--single-unit --allow-use-before-declare --ignore-timing --ignore-assertions \
    -Wno-unconnected-output-port --unroll-limit 1000000";

/// Gives the design as JSON, and the warnings. `top` and the parameters' names are identifiers.
pub fn elaborate(hardware: &Hardware, directory: &Path) -> Result<(Vec<u8>, String), Failure> {
    let cannot_stage = |error| failure(format!("cannot write Yosys's input: {error}"));
    let folder = tempfile::tempdir().map_err(cannot_stage)?;
    let options = stage(hardware, directory, folder.path()).map_err(cannot_stage)?;
    let json = folder.path().join("design.json");
    let output = Command::new(gatecl_client::tool("yosys"))
        .current_dir(directory)
        .args(["-Q", "-T", "-p", &format!("read_slang {OPTIONS} -f /dev/stdin; {YOSYS_PASSES}"), "-o"])
        .arg(&json)
        .stdin(options)
        .output()
        .map_err(|error| {
            failure(format!(
                "Yosys cannot be started ({error}); put 0.69 or later on PATH, or run `make eda`"
            ))
        })?;

    let mut log = diagnostics(&String::from_utf8_lossy(&output.stdout));
    if !output.status.success() {
        if !log.contains("error: ") {
            let cause = String::from_utf8_lossy(&output.stderr);
            log += &format!("error: Yosys, which must be 0.69 or later, failed ({}): {cause}", output.status);
        }
        return Err(Failure::program(log));
    }
    let json = fs::read_to_string(json).map_err(|error| failure(format!("Yosys left no design: {error}")))?;
    if json.contains(VENDOR_FIFO.0) {
        log += "note: gatecl's own xpm_fifo_sync stands in for AMD's, so cycle counts may differ from Vivado's\n";
    }
    Ok((json.into_bytes(), log))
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

/// Writes the front end's options. It takes paths for patterns, so it gets links with plain names;
/// its messages follow them back.
fn stage(hardware: &Hardware, directory: &Path, folder: &Path) -> io::Result<File> {
    let quoted = |name: &str| format!("\"{}\"\n", folder.join(name).display());
    let written = |name: &str, text: &str| fs::write(folder.join(name), text).map(|()| quoted(name));
    let linked = |name: &str, to: &Path| symlink(to, folder.join(name)).map(|()| quoted(name));

    let top = hardware.top.as_deref().unwrap_or_default();
    let mut options = format!("--top {top}\n");
    options += &format!("-v {}", written(VENDOR_FIFO.0, VENDOR_FIFO.1)?);
    // Only with the module in its name is a parameter that does not exist an error.
    options.extend(hardware.parameters.iter().map(|(name, &value)| match i32::try_from(value) {
        Ok(_) => format!("-G {top}.{name}={value}\n"),
        Err(_) => format!("-G \"{top}.{name}=64'sh{value:x}\"\n"),
    }));
    let files: Vec<_> = hardware.rtl.iter().map(|file| directory.join(file)).collect();
    let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).chain([directory]).collect();
    for (index, path) in folders.into_iter().enumerate() {
        options += &format!("-I {}", linked(&format!("include{index}"), path)?);
    }
    for (index, file) in files.iter().enumerate() {
        let link = linked(&format!("source{index}.sv"), file)?;
        match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("vh" | "svh") => {}
            // Plain Verilog may use SystemVerilog's keywords as names.
            Some("v") => {
                options += &written(&format!("begin{index}.sv"), "`begin_keywords \"1364-2005\"\n")?;
                options += &link;
                options += &written(&format!("end{index}.sv"), "`end_keywords\n")?;
            }
            _ => options += &link,
        }
    }
    written("options", &options)?;
    File::open(folder.join("options"))
}

/// The front end's warnings and errors, out of Yosys's log.
fn diagnostics(log: &str) -> String {
    let lines = log.lines().take_while(|line| !line.starts_with("Build "));
    let lines = lines.skip_while(|line| !line.contains("error: ") && !line.contains("warning: "));
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

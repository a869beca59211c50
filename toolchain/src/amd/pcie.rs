//! A PCIe card's whole shell, from LiteX, with the Tcl and the constraints that Vivado builds it by.

use anyhow::{Context, Result, bail};
use gatecl_boards::{BoardSpec, Link, Litex};

use super::Files;
use crate::route::shell::{GENERATOR, LITEX_PYTHON};
use crate::route::tools::run;

const CARD: (&str, &str) = ("pcie.py", include_str!("../../../boards/litex/pcie.py"));

pub fn files(board: &BoardSpec, Litex { target, options }: &Litex) -> Result<(Files, Vec<String>)> {
    let Some(Link::Vfio(link)) = &board.link else { bail!("the board has no PCIe link") };
    let settings = serde_json::json!({
        "target": target,
        "options": options,
        "clock_mhz": board.clock_mhz,
        "bytes": board.memory.bytes,
        "data_bits": board.memory.data_bits,
        "vendor": link.vendor,
        "device": link.device,
    });
    let (folder, settings) = (tempfile::tempdir().context("cannot write the shell")?, settings.to_string());
    for (name, text) in GENERATOR.into_iter().chain([CARD, ("settings.json", &settings)]) {
        std::fs::write(folder.path().join(name), text).context("cannot write the shell")?;
    }
    run(folder.path(), LITEX_PYTHON, &[CARD.0], &mut |_| ())
        .with_context(|| format!("cannot make the shell of `{}`", board.name))?;
    let mut files = Vec::new();
    for entry in folder.path().read_dir()? {
        let (path, name) = entry.map(|it| (it.path(), it.file_name().to_string_lossy().into_owned()))?;
        if [".v", ".init", ".xdc", ".tcl", "settings.json"].iter().any(|end| name.ends_with(end)) {
            files.push((name, std::fs::read(path)?));
        }
    }
    files.sort();
    Ok((files, vec!["vivado -mode batch -source top.tcl".into()]))
}

//! Packs people's own Verilog and SystemVerilog: through Yosys, into the same netlist as any kernel.

mod declarations;
mod elaborate;
mod mend;
mod ports;
mod readmem;
mod sources;
mod survey;
mod tokens;
mod tree;
mod unsupported;
mod yosys;

use gatecl_bitstreams::{Key, Manifest, ManifestError, Section};
use gatecl_client::{Pack, Response, failure};

pub fn pack(request: &Pack, progress: &mut dyn FnMut(&str)) -> Response {
    let mistake = |error: ManifestError| failure(error.located_in(&request.manifest));
    let mut manifest = Manifest::parse(&request.manifest).map_err(mistake)?;
    let mut hardware = manifest.hardware.take().unwrap_or_default();
    let top = hardware.top.as_deref().unwrap_or_default();
    let key = Key::new("hardware");
    let names = hardware.parameters.keys().map(|name| (key.at("parameters").at(name), name.as_str()));
    for (key, name) in names.chain([(key.at("top"), top)]) {
        if !is_identifier(name) {
            return Err(mistake(key.error(format!("{name:?} is not a plain Verilog identifier"))));
        }
    }

    progress("reading the RTL with Yosys");
    let (netlist, mut log) = elaborate::elaborate(&hardware, &request.directory)
        .map_err(|failed| yosys::unknown_name(&hardware, &failed.log).map_or(failed, mistake))?;
    let ports = ports::check(&netlist, &manifest.kernels).map_err(mistake)?;
    log.extend(ports.warnings.iter().map(|warning| format!("warning: {warning}\n")));
    hardware.polled |= !ports.has_interrupt;
    manifest.hardware = Some(hardware);
    gatecl_client::pack(manifest, vec![(Section::Netlist, netlist.to_bytes())], log)
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

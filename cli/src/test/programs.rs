//! Gets the binary of a case: builds it once for all the cases that share it, or takes a ready one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use gatecl_bitstreams::{Binary, Section};
use gatecl_client::Target;
use gatecl_hal::{DeviceInfo, DeviceKind};

use super::file::Side;
use super::node::quoted_list;
use crate::build::{Sources, without_report};
use crate::{files, pack};

/// Whether it is for the CPU, its files and its options.
type Key<'a> = (bool, Vec<&'a str>, &'a str);

pub struct Programs<'a> {
    /// From `--binary`.
    ready: Vec<Arc<Binary>>,
    made: HashMap<Key<'a>, Result<Arc<Binary>>>,
}

impl<'a> Programs<'a> {
    pub fn new(ready: &[PathBuf], board: &DeviceInfo) -> Result<Self> {
        let ready = ready.iter().map(|path| read(path, &target_of(board))).collect::<Result<_>>()?;
        Ok(Programs { ready, made: HashMap::new() })
    }

    pub fn of_binary(binary: Arc<Binary>) -> Self {
        Programs { ready: vec![binary], made: HashMap::new() }
    }

    /// A design that does not fit would run on the simulator, and on no board.
    pub fn get(&mut self, side: &Side<'a>, device: &DeviceInfo) -> Result<Arc<Binary>> {
        let binary = self.find(side, device)?;
        for design in binary.designs().iter().chain([&binary]) {
            let report = design
                .section(Section::ReportData)
                .map(serde_json::from_slice::<serde_json::Value>)
                .transpose()?;
            if let Some(shortage) = report.as_ref().and_then(|it| it["shortages"][0].as_str()) {
                return Err(side.node.mistake(shortage));
            }
        }
        Ok(binary)
    }

    fn find(&mut self, side: &Side<'a>, device: &DeviceInfo) -> Result<Arc<Binary>> {
        let is_cpu = matches!(device.kind, DeviceKind::Cpu(_));
        let mut ready = self.ready.iter().filter(|it| it.manifest().cpu.is_some() == is_cpu).peekable();
        if ready.peek().is_some() {
            let names = side.launches.iter().map(|it| it.kernel.text()).collect::<Result<Vec<_>>>()?;
            let found = ready.find(|it| names.iter().all(|name| it.manifest().kernel(name).is_some()));
            let cause = format!("no --binary for {} has {}", device.name, quoted_list(&names));
            return found.cloned().ok_or_else(|| side.node.mistake(cause));
        }
        let made = self.made.entry((is_cpu, side.files.clone(), side.options));
        let made = made.or_insert_with(|| make(side, target_of(device)));
        made.as_ref().cloned().map_err(|cause| side.program.mistake(cause))
    }
}

pub fn target_of(device: &DeviceInfo) -> Target {
    match &device.kind {
        DeviceKind::Cpu(cpu) => Target::Cpu(cpu.clone()),
        DeviceKind::Accelerator(board) => Target::Board(board.clone()),
    }
}

fn read(path: &Path, target: &Target) -> Result<Arc<Binary>> {
    let board = || match target {
        Target::Board(board) => Ok(*board.clone()),
        Target::Cpu(_) => bail!("the CPU cannot run an xclbin"),
    };
    pack::read_binary(path, board).map(Arc::new)
}

fn make(side: &Side, target: Target) -> Result<Arc<Binary>> {
    let (file, first) = (side.program.file, side.program.file.beside(side.files[0]));
    match (files::extension(&first).as_str(), &target) {
        (kind @ ("gclbin" | "xclbin" | "toml"), _) if side.files.len() > 1 => {
            bail!("a .{kind} is a whole program, and cannot be linked with other files")
        }
        ("gclbin" | "xclbin", _) => return read(&first, &target),
        ("toml", Target::Board(board)) => {
            return pack::from_manifest(&first, Some(board), without_report).map(|it| Arc::new(it.0));
        }
        ("toml", Target::Cpu(_)) => {
            bail!("the CPU cannot run RTL, so the reference needs a source of its own")
        }
        _ => {}
    }
    let paths: Vec<_> = side.files.iter().map(PathBuf::from).collect();
    let sources = Sources { paths: &paths, directory: file.beside(""), options: side.options, vendor: None };
    Ok(without_report(sources.build(target)?)?.binary)
}

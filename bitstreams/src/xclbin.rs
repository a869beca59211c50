//! Reads Vitis's xclbin container: its bitstream, its kernels, and where their registers are.

use std::collections::HashMap;

use crate::{Binary, Bitfile, Hardware, Kernel, Manifest, Section, read_kernel_xml};

const MAGIC: &[u8] = b"xclbin2\0";
const LENGTH_AT: usize = 304;
const SECTION_COUNT_AT: usize = 448;
const SECTIONS_AT: usize = 456;
const SECTION_ENTRY_BYTES: usize = 40;
// Kinds of section.
const BITSTREAM: u32 = 0;
const METADATA: u32 = 2;
const IP_LAYOUT: u32 = 8;
const IP_RECORD_BYTES: usize = 80;
const IP_KERNEL: u32 = 1;

pub struct Xclbin<'a> {
    /// Kria's applications keep theirs in another file.
    pub bitstream: Option<&'a [u8]>,
    /// Each with the address of its first instance.
    kernels: Vec<(Kernel, u64)>,
}

fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], String> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(|| "the xclbin is cut short".into())
}

fn word(bytes: &[u8], at: usize) -> Result<u32, String> {
    bytes_at(bytes, at).map(u32::from_le_bytes)
}

fn long(bytes: &[u8], at: usize) -> Result<u64, String> {
    bytes_at(bytes, at).map(u64::from_le_bytes)
}

/// The records that start at `first`, as many as the word at `count_at` says.
fn table(bytes: &[u8], count_at: usize, first: usize, size: usize) -> Result<Vec<&[u8]>, String> {
    let count = word(bytes, count_at)? as usize;
    let records: Vec<_> = bytes.get(first..).unwrap_or_default().chunks_exact(size).take(count).collect();
    if records.len() < count {
        return Err(format!("a table of the xclbin has room for {} of its {count} entries", records.len()));
    }
    Ok(records)
}

fn text(bytes: &[u8]) -> Result<&str, String> {
    let before_zero = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    str::from_utf8(before_zero).map_err(|_| "the xclbin's metadata is not UTF-8 text".into())
}

impl<'a> Xclbin<'a> {
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        if !Self::is_one(bytes) {
            return Err("the file is not an xclbin".into());
        }
        // A signature may follow the stated length.
        let (stated, actual) = (long(bytes, LENGTH_AT)?, bytes.len());
        let bytes = bytes.get(..stated as usize);
        let bytes =
            bytes.ok_or_else(|| format!("the xclbin has {actual} bytes, and its header says {stated}"))?;
        let mut sections = HashMap::new();
        for entry in table(bytes, SECTION_COUNT_AT, SECTIONS_AT, SECTION_ENTRY_BYTES)? {
            let (kind, offset, size) = (word(entry, 0)?, long(entry, 24)?, long(entry, 32)?);
            let section = bytes.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
            let section =
                section.ok_or_else(|| format!("the xclbin's section of kind {kind} lies outside it"))?;
            sections.entry(kind).or_insert(section);
        }
        let bitstream = sections.get(&BITSTREAM).copied();
        bitstream.map(Bitfile::parse).transpose()?;
        let instances =
            sections.get(&IP_LAYOUT).map(|it| read_instances(it)).transpose()?.unwrap_or_default();
        Ok(Self { bitstream, kernels: read_kernels(sections.get(&METADATA).copied(), instances)? })
    }

    /// The kernels, for a control port that starts at this address, or else at the first of them.
    pub fn kernels(&self, control_address: Option<u64>) -> Result<Vec<Kernel>, String> {
        let start = control_address.or(self.kernels.iter().map(|it| it.1).min()).unwrap_or(0);
        let placed = |(kernel, address): &(Kernel, u64)| match address.checked_sub(start).map(u32::try_from) {
            Some(Ok(base)) => Ok(Kernel { base, ..kernel.clone() }),
            _ => Err(format!(
                "kernel `{}` is at {address:#x}, outside a control port at {start:#x}",
                kernel.name
            )),
        };
        self.kernels.iter().map(placed).collect()
    }

    /// As a program for a board. An xclbin does not say where its interrupts lead, so they are not used.
    pub fn to_binary(&self, board: &str, control_address: Option<u64>) -> Result<Binary, String> {
        let manifest = Manifest {
            board: Some(board.into()),
            hardware: Some(Hardware { polled: true, ..Hardware::default() }),
            kernels: self.kernels(control_address)?,
            ..Manifest::default()
        };
        let sections = self.bitstream.map(|bytes| (Section::Bitstream, bytes.to_vec()));
        Binary::new(manifest, sections).map_err(|error| format!("the xclbin's metadata is wrong: {error}"))
    }
}

/// Each kernel's name and address. Instances are named `kernel:instance`.
fn read_instances(layout: &[u8]) -> Result<HashMap<&str, u64>, String> {
    let mut instances = HashMap::new();
    for record in table(layout, 0, 8, IP_RECORD_BYTES)? {
        if word(record, 0)? == IP_KERNEL {
            let name = text(&record[16..])?;
            instances.entry(name.split_once(':').map_or(name, |it| it.0)).or_insert(long(record, 8)?);
        }
    }
    Ok(instances)
}

/// A kernel that is described and has no instance is not in the hardware.
fn read_kernels(
    metadata: Option<&[u8]>,
    mut instances: HashMap<&str, u64>,
) -> Result<Vec<(Kernel, u64)>, String> {
    if instances.is_empty() {
        return Ok(Vec::new());
    }
    let described =
        read_kernel_xml(text(metadata.ok_or("the xclbin has kernels, and no metadata for them")?)?);
    let described = described.map_err(|cause| format!("the xclbin's metadata, {cause}"))?;
    let placed = |kernel: Kernel| instances.remove(kernel.name.as_str()).map(|address| (kernel, address));
    let kernels = described.into_iter().filter_map(placed).collect();
    match instances.keys().min() {
        Some(name) => Err(format!("the xclbin's metadata does not describe its kernel `{name}`")),
        None => Ok(kernels),
    }
}

//! Reads Vitis's xclbin container: its bitstream, its kernels, and where their registers are.

use std::collections::HashMap;

use crate::{
    Binary, Bitfile, BitfileError, Hardware, Kernel, KernelXmlError, Manifest, ManifestError, Section,
    XmlMistake, read_kernel_xml,
};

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

#[derive(Debug, thiserror::Error)]
pub enum XclbinError {
    #[error("the file is not an xclbin")]
    Foreign,
    #[error("the xclbin is cut short")]
    Truncated,
    #[error("the xclbin has {actual} bytes, and its header says {stated}")]
    Length { actual: usize, stated: u64 },
    #[error("a table of the xclbin has room for {present} of its {stated} entries")]
    Table { present: usize, stated: usize },
    #[error("the xclbin's section of kind {0} lies outside it")]
    SectionOutside(u32),
    #[error(transparent)]
    Bitstream(#[from] BitfileError),
    #[error("the xclbin has kernels, and no metadata for them")]
    NoMetadata,
    #[error("the xclbin's metadata is not UTF-8 text")]
    NotText,
    #[error("the xclbin's metadata, line {line}")]
    Metadata { line: u32, source: XmlMistake },
    #[error("the xclbin's metadata does not describe its kernel `{0}`")]
    Undescribed(String),
    #[error("the xclbin's metadata is wrong")]
    Manifest(#[source] ManifestError),
    #[error("kernel `{kernel}` is at {address:#x}, outside a control port at {start:#x}")]
    KernelOutside { kernel: String, address: u64, start: u64 },
}

fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], XclbinError> {
    bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or(XclbinError::Truncated)
}

fn word(bytes: &[u8], at: usize) -> Result<u32, XclbinError> {
    bytes_at(bytes, at).map(u32::from_le_bytes)
}

fn long(bytes: &[u8], at: usize) -> Result<u64, XclbinError> {
    bytes_at(bytes, at).map(u64::from_le_bytes)
}

/// The records that start at `first`, as many as the word at `count_at` says.
fn table(bytes: &[u8], count_at: usize, first: usize, size: usize) -> Result<Vec<&[u8]>, XclbinError> {
    let count = word(bytes, count_at)? as usize;
    let records: Vec<_> = bytes.get(first..).unwrap_or_default().chunks_exact(size).take(count).collect();
    if records.len() < count {
        return Err(XclbinError::Table { present: records.len(), stated: count });
    }
    Ok(records)
}

fn text(bytes: &[u8]) -> Result<&str, XclbinError> {
    let before_zero = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    str::from_utf8(before_zero).map_err(|_| XclbinError::NotText)
}

impl<'a> Xclbin<'a> {
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, XclbinError> {
        if !Self::is_one(bytes) {
            return Err(XclbinError::Foreign);
        }
        // A signature may follow the stated length.
        let (stated, actual) = (long(bytes, LENGTH_AT)?, bytes.len());
        let bytes = bytes.get(..stated as usize);
        let bytes = bytes.ok_or(XclbinError::Length { actual, stated })?;
        let mut sections = HashMap::new();
        for entry in table(bytes, SECTION_COUNT_AT, SECTIONS_AT, SECTION_ENTRY_BYTES)? {
            let (kind, offset, size) = (word(entry, 0)?, long(entry, 24)?, long(entry, 32)?);
            let section = bytes.get(offset as usize..).and_then(|rest| rest.get(..size as usize));
            let section = section.ok_or(XclbinError::SectionOutside(kind))?;
            sections.entry(kind).or_insert(section);
        }
        let bitstream = sections.get(&BITSTREAM).copied();
        bitstream.map(Bitfile::parse).transpose()?;
        let instances =
            sections.get(&IP_LAYOUT).map(|it| read_instances(it)).transpose()?.unwrap_or_default();
        Ok(Self { bitstream, kernels: read_kernels(sections.get(&METADATA).copied(), instances)? })
    }

    /// The kernels, for a control port that starts at this address, or else at the first of them.
    pub fn kernels(&self, control_address: Option<u64>) -> Result<Vec<Kernel>, XclbinError> {
        let start = control_address.or(self.kernels.iter().map(|it| it.1).min()).unwrap_or(0);
        let placed = |(kernel, address): &(Kernel, u64)| match address.checked_sub(start).map(u32::try_from) {
            Some(Ok(base)) => Ok(Kernel { base, ..kernel.clone() }),
            _ => Err(XclbinError::KernelOutside { kernel: kernel.name.clone(), address: *address, start }),
        };
        self.kernels.iter().map(placed).collect()
    }

    /// As a program for a board. An xclbin does not say where its interrupts lead, so they are not used.
    pub fn to_binary(&self, board: &str, control_address: Option<u64>) -> Result<Binary, XclbinError> {
        let manifest = Manifest {
            board: Some(board.into()),
            hardware: Some(Hardware { polled: true, ..Hardware::default() }),
            kernels: self.kernels(control_address)?,
            ..Manifest::default()
        };
        let sections = self.bitstream.map(|bytes| (Section::Bitstream, bytes.to_vec()));
        Binary::new(manifest, sections).map_err(XclbinError::Manifest)
    }
}

/// Each kernel's name and address. Instances are named `kernel:instance`.
fn read_instances(layout: &[u8]) -> Result<HashMap<&str, u64>, XclbinError> {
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
) -> Result<Vec<(Kernel, u64)>, XclbinError> {
    if instances.is_empty() {
        return Ok(Vec::new());
    }
    let described = read_kernel_xml(text(metadata.ok_or(XclbinError::NoMetadata)?)?);
    let described =
        described.map_err(|KernelXmlError { line, cause }| XclbinError::Metadata { line, source: cause })?;
    let placed = |kernel: Kernel| instances.remove(kernel.name.as_str()).map(|address| (kernel, address));
    let kernels = described.into_iter().filter_map(placed).collect();
    match instances.keys().min() {
        Some(name) => Err(XclbinError::Undescribed(name.to_string())),
        None => Ok(kernels),
    }
}

//! Reads Vitis's xclbin container: its bitstream, its kernels, their registers and banks, and their clock.

use std::collections::HashMap;

use crate::{
    ArgKind, Bank, Binary, Bitfile, BitfileError, Hardware, Kernel, KernelXmlError, Manifest, ManifestError,
    Section, XmlMistake, read_kernel_xml,
};

const MAGIC: &[u8] = b"xclbin2\0";
const LENGTH_AT: usize = 304;
const UUID_AT: usize = 416;
const SECTION_COUNT_AT: usize = 448;
const SECTIONS_AT: usize = 456;
const SECTION_ENTRY_BYTES: usize = 40;
// Kinds of section.
const BITSTREAM: u32 = 0;
const METADATA: u32 = 2;
const IP_LAYOUT: u32 = 8;
const CLOCKS: u32 = 11;
/// The memories and the connections to them: with those that span several banks, or else without.
const TOPOLOGIES: [(u32, u32); 2] = [(26, 27), (6, 7)];
// The bytes of a record.
const IP_BYTES: usize = 80;
const MEMORY_BYTES: usize = 40;
const CONNECTION_BYTES: usize = 12;
const CLOCK_BYTES: usize = 136;

const IP_KERNEL: u32 = 1;
/// Kinds of memory that have no addresses.
const STREAMS: [u8; 2] = [3, 9];
/// The clock of a kernel's ports.
const DATA_CLOCK: u8 = 1;

pub struct Xclbin<'a> {
    whole: &'a [u8],
    pub uuid: [u8; 16],
    /// Kria's applications keep theirs in another file.
    pub bitstream: Option<&'a [u8]>,
    pub clock_mhz: Option<u32>,
    /// By XRT's index. `None` for one that is not in use.
    pub memories: Vec<Option<Bank>>,
    kernels: Vec<(Kernel, Instance<'a>)>,
}

/// The first of a kernel's instances, which Vitis calls compute units.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    pub kernel: &'a str,
    pub name: &'a str,
    pub address: u64,
    /// In the layout.
    index: u32,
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
    #[error("the xclbin connects `{argument}` of kernel `{kernel}` to memory {index}, which it does not use")]
    UnusedMemory { kernel: String, argument: String, index: u32 },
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
        let whole = bytes;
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
        let section = |kind| sections.get(&kind).copied();
        let instances = section(IP_LAYOUT).map(read_instances).transpose()?.unwrap_or_default();
        let mut kernels = read_kernels(section(METADATA), instances)?;
        let topology = TOPOLOGIES.iter().find_map(|it| section(it.0).zip(section(it.1)));
        let memories = topology.map(|it| read_memories(it.0)).transpose()?.unwrap_or_default();
        topology.iter().try_for_each(|it| connect(it.1, &memories, &mut kernels))?;
        let clock_mhz = section(CLOCKS).and_then(read_clock);
        Ok(Self { whole, uuid: bytes_at(bytes, UUID_AT)?, bitstream, clock_mhz, memories, kernels })
    }

    pub fn instances(&self) -> impl Iterator<Item = Instance<'a>> {
        self.kernels.iter().map(|it| it.1)
    }

    /// The kernels, for a control port that starts at this address, or else at the first of them.
    pub fn kernels(&self, control_address: Option<u64>) -> Result<Vec<Kernel>, XclbinError> {
        let start = control_address.or(self.instances().map(|it| it.address).min()).unwrap_or(0);
        let placed = |(kernel, Instance { address, .. }): &(Kernel, Instance)| match address
            .checked_sub(start)
            .map(u32::try_from)
        {
            Some(Ok(base)) => Ok(Kernel { base, ..kernel.clone() }),
            _ => Err(XclbinError::KernelOutside { kernel: kernel.name.clone(), address: *address, start }),
        };
        self.kernels.iter().map(placed).collect()
    }

    /// As a program for a board. An xclbin does not say where its interrupts lead, so they are not used.
    pub fn to_binary(
        &self,
        board: &str,
        control_address: Option<u64>,
        is_loaded_whole: bool,
    ) -> Result<Binary, XclbinError> {
        let manifest = Manifest {
            board: Some(board.into()),
            hardware: Some(Hardware { polled: true, clock_mhz: self.clock_mhz, ..Hardware::default() }),
            kernels: self.kernels(control_address.filter(|_| !is_loaded_whole))?,
            ..Manifest::default()
        };
        Binary::new(manifest, self.section(is_loaded_whole)).map_err(XclbinError::Manifest)
    }

    pub fn with_uuid(&self, uuid: [u8; 16]) -> Vec<u8> {
        [&self.whole[..UUID_AT], &uuid, &self.whole[UUID_AT + uuid.len()..]].concat()
    }

    /// What a board is loaded with.
    pub fn section(&self, is_loaded_whole: bool) -> Option<(Section, Vec<u8>)> {
        match is_loaded_whole {
            true => Some((Section::Xclbin, self.whole.to_vec())),
            false => self.bitstream.map(|bytes| (Section::Bitstream, bytes.to_vec())),
        }
    }
}

/// By the kernel's name. Instances are named `kernel:instance`.
fn read_instances(layout: &[u8]) -> Result<HashMap<&str, Instance<'_>>, XclbinError> {
    let mut instances = HashMap::new();
    for (index, record) in (0..).zip(table(layout, 0, 8, IP_BYTES)?) {
        if word(record, 0)? == IP_KERNEL {
            let both = text(&record[16..])?;
            let (kernel, name) = both.split_once(':').unwrap_or((both, both));
            instances.entry(kernel).or_insert(Instance { kernel, name, address: long(record, 8)?, index });
        }
    }
    Ok(instances)
}

fn read_memories(topology: &[u8]) -> Result<Vec<Option<Bank>>, XclbinError> {
    let memory = |record: &[u8]| {
        let bank = Bank { start: long(record, 16)?, bytes: long(record, 8)?.saturating_mul(1024) };
        let is_sound = bank.bytes > 0 && bank.start.checked_add(bank.bytes).is_some();
        Ok((record[1] != 0 && !STREAMS.contains(&record[0]) && is_sound).then_some(bank))
    };
    table(topology, 0, 8, MEMORY_BYTES)?.into_iter().map(memory).collect()
}

/// Gives each buffer the banks that its port is connected to.
fn connect(
    connections: &[u8],
    memories: &[Option<Bank>],
    kernels: &mut [(Kernel, Instance)],
) -> Result<(), XclbinError> {
    let mut by_index: HashMap<_, _> = kernels.iter_mut().map(|(kernel, it)| (it.index, kernel)).collect();
    for record in table(connections, 0, 4, CONNECTION_BYTES)? {
        let (argument, index) = (word(record, 0)? as usize, word(record, 8)?);
        let Some(Kernel { name, args, .. }) = by_index.get_mut(&word(record, 4)?) else { continue };
        let Some(arg) = args.get_mut(argument).filter(|it| it.kind() == ArgKind::Buffer) else { continue };
        let unused = || XclbinError::UnusedMemory { kernel: name.clone(), argument: arg.name.clone(), index };
        let bank = memories.get(index as usize).copied().flatten().ok_or_else(unused)?;
        arg.banks.push(bank);
    }
    Ok(())
}

fn read_clock(clocks: &[u8]) -> Option<u32> {
    let (count, records) = clocks.split_first_chunk()?;
    let mut records = records.chunks_exact(CLOCK_BYTES).take(u16::from_le_bytes(*count).into());
    let record = records.find(|it| it[2] == DATA_CLOCK)?;
    Some(u16::from_le_bytes([record[0], record[1]]).into()).filter(|&megahertz| megahertz > 0)
}

/// A kernel that is described and has no instance is not in the hardware.
fn read_kernels<'a>(
    metadata: Option<&[u8]>,
    mut instances: HashMap<&str, Instance<'a>>,
) -> Result<Vec<(Kernel, Instance<'a>)>, XclbinError> {
    if instances.is_empty() {
        return Ok(Vec::new());
    }
    let described = read_kernel_xml(text(metadata.ok_or(XclbinError::NoMetadata)?)?);
    let described =
        described.map_err(|KernelXmlError { line, cause }| XclbinError::Metadata { line, source: cause })?;
    let placed = |kernel: Kernel| instances.remove(kernel.name.as_str()).map(|instance| (kernel, instance));
    let kernels = described.into_iter().filter_map(placed).collect();
    match instances.keys().min() {
        Some(name) => Err(XclbinError::Undescribed(name.to_string())),
        None => Ok(kernels),
    }
}

//! All that a driver must know of a design. Offsets count from a kernel's base, and 0 means that there is no register.

use std::collections::HashSet;

use gatecl_bitstreams::{
    ArgKind, ArgType, Control, Kernel, LARGEST_GROUP, Manifest, PrintfBuffer, StreamSignal,
};
use gatecl_boards::BoardSpec;
use gatecl_netlist::{Netlist, Port, verilog_name};
use serde::Serialize;

/// It suits any board.
const PAGE_BYTES: u64 = 4096;

/// Each of OpenCL's scalars, with its type in C and its letter in Python's `struct`.
const SCALARS: [(&str, &str, char); 11] = [
    ("char", "int8_t", 'b'),
    ("uchar", "uint8_t", 'B'),
    ("short", "int16_t", 'h'),
    ("ushort", "uint16_t", 'H'),
    ("int", "int32_t", 'i'),
    ("uint", "uint32_t", 'I'),
    ("long", "int64_t", 'q'),
    ("ulong", "uint64_t", 'Q'),
    ("half", "uint16_t", 'e'),
    ("float", "float", 'f'),
    ("double", "double", 'd'),
];

#[derive(Serialize)]
pub struct Description {
    /// An identifier in every language.
    pub name: String,
    pub top: String,
    pub has_control_port: bool,
    /// The register, from the start of the control port, and what it reads.
    pub hash: Option<[u32; 2]>,
    pub register_bytes: u64,
    /// Of a buffer's address.
    pub alignment: u64,
    /// Each one's bits, by its name.
    pub inputs: Vec<(String, u32)>,
    pub outputs: Vec<(String, u32)>,
    pub streams: Vec<StreamPort>,
    pub kernels: Vec<Entry>,
    pub autorun: Vec<Entry>,
}

#[derive(Serialize)]
pub struct StreamPort {
    pub name: String,
    pub is_input: bool,
    pub item_bytes: u32,
    pub signals: Vec<StreamSignal>,
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    #[serde(skip)]
    pub identifier: String,
    pub base: u32,
    pub is_chained: bool,
    pub args: Vec<Argument>,
    /// For each dimension, the global size, the local size, the number of groups and the offset.
    pub range: [[u32; 4]; 3],
    pub work_dim: u32,
    pub fault: u32,
    pub stop: u32,
    pub cycles: u32,
    pub waiting: u32,
    pub contended: u32,
    pub required_group: Option<[u32; 3]>,
    pub largest_group: u32,
    /// Its lanes in a row.
    pub row: u32,
    /// By their codes, from 1.
    pub faults: Vec<String>,
}

#[derive(Serialize)]
pub struct Argument {
    pub name: String,
    #[serde(skip)]
    pub identifier: String,
    pub offset: u32,
    #[serde(flatten)]
    pub kind: Kind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Kind {
    Buffer {
        size_offset: u32,
        overlap_offset: u32,
        least_bytes: u64,
    },
    Local {
        most_bytes: u32,
    },
    Value {
        bytes: u32,
        /// Of a scalar, or of a vector's lanes.
        letter: Option<char>,
        #[serde(skip)]
        c_type: Option<&'static str>,
    },
}

/// Makes identifiers of any text, each unlike those before.
#[derive(Default)]
struct Identifiers(HashSet<String>);

impl Identifiers {
    fn of(&mut self, text: &str) -> String {
        let mut name: String =
            text.chars().take(100).map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        while !self.0.insert(name.clone()) {
            name += &format!("_{}", self.0.len());
        }
        name
    }
}

impl Description {
    pub fn of(manifest: &Manifest, netlist: &Netlist) -> Description {
        let hardware = manifest.hardware.clone().unwrap_or_default();
        let board = BoardSpec::built_in().find(|it| manifest.board.as_ref() == Some(&it.name));
        let ports =
            |ports: &[Port]| ports.iter().map(|it| (verilog_name(&it.name), netlist.width(it.net))).collect();
        let address = netlist.inputs.iter().find(|it| it.name.eq_ignore_ascii_case("s_axi_control_ARADDR"));
        let (plain, mut names) = (Identifiers::default().of(&netlist.name), Identifiers::default());
        Description {
            name: if plain.starts_with(char::is_alphabetic) { plain } else { format!("ip_{plain}") },
            top: verilog_name(&netlist.name),
            has_control_port: address.is_some(),
            hash: hardware.hash_offset.zip(hardware.hash).map(Into::into),
            register_bytes: address.map_or(0, |it| 1 << netlist.width(it.net).min(24)),
            alignment: board.map_or(PAGE_BYTES, |it| it.memory.alignment()),
            inputs: ports(&netlist.inputs),
            outputs: ports(&netlist.outputs),
            streams: Vec::from_iter(manifest.streams().map(|(channel, stream)| StreamPort {
                name: stream.name.clone(),
                is_input: channel.reader.is_some(),
                item_bytes: channel.item_bytes,
                signals: stream.signals.clone(),
            })),
            kernels: manifest.kernels.iter().map(|it| entry(it, &mut names)).collect(),
            autorun: manifest.autorun.iter().map(|it| entry(it, &mut names)).collect(),
        }
    }
}

fn entry(kernel: &Kernel, names: &mut Identifiers) -> Entry {
    let mut own_names = Identifiers::default();
    let mut argument = |name: &str, offset: Option<u32>, kind| Argument {
        name: name.into(),
        identifier: own_names.of(name),
        offset: offset.unwrap_or(0),
        kind,
    };
    let buffer = |size: Option<u32>, overlap: Option<u32>, least_bytes| Kind::Buffer {
        size_offset: size.unwrap_or(0),
        overlap_offset: overlap.unwrap_or(0),
        least_bytes,
    };
    let mut args = Vec::new();
    for arg in &kernel.args {
        let kind = match arg.kind() {
            ArgKind::Buffer => buffer(arg.size_offset, arg.overlap_offset, 0),
            ArgKind::Local => Kind::Local { most_bytes: arg.max_size.unwrap_or(u32::MAX) },
            _ => {
                let ArgType { name, .. } = &arg.ty;
                let name = arg.holds.as_ref().and_then(|it| it.built_in.as_ref()).unwrap_or(name);
                let scalar = SCALARS.iter().find(|it| it.0 == name.trim_end_matches(char::is_numeric));
                let c_type = scalar.filter(|it| it.0 == name).map(|it| it.1);
                Kind::Value { bytes: arg.value_size().unwrap_or(0), letter: scalar.map(|it| it.2), c_type }
            }
        };
        args.push(argument(&arg.name, arg.offset, kind));
    }
    args.extend(
        kernel
            .printf
            .iter()
            .map(|it| argument("printf", it.offset, buffer(it.size_offset, None, PrintfBuffer::BYTES))),
    );
    let sizes = [&kernel.global_size, &kernel.local_size, &kernel.num_groups, &kernel.global_offset];
    let [work_dim, fault, stop, cycles, waiting, contended] =
        [kernel.work_dim, kernel.fault, kernel.stop, kernel.cycles, kernel.waiting, kernel.contended]
            .map(|it| it.unwrap_or(0));
    Entry {
        name: kernel.name.clone(),
        identifier: names.of(&kernel.name),
        base: kernel.base,
        is_chained: kernel.control == Control::ApCtrlChain,
        args,
        range: [0, 1, 2].map(|at| sizes.map(|it| it.get(at).copied().unwrap_or(0))),
        work_dim,
        fault,
        stop,
        cycles,
        waiting,
        contended,
        required_group: kernel.required_group_size,
        largest_group: kernel.max_group_size.unwrap_or(LARGEST_GROUP),
        row: kernel.preferred_group_multiple.unwrap_or(0),
        faults: (1..=kernel.faults.len() as u32)
            .map(|code| gatecl_hal::fault_sentence(kernel, code))
            .collect(),
    }
}

//! How the host reaches a real board, and how a design gets onto it.

use serde::{Deserialize, Serialize};

use crate::{BoardMistake, BoardSpec};

/// The fewest cycles in which the serial shell can sample a bit.
const CYCLES_PER_BIT: u64 = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Link {
    Vfio(Vfio),
    Uio(Uio),
    Serial(Serial),
}

/// A PCIe card. Its regions are its BARs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vfio {
    pub vendor: u16,
    pub device: u16,
    /// Chooses among cards with the same IDs, as in `0000:03:00.0`.
    pub slot: Option<String>,
    pub shell: Place,
    pub control: Place,
    pub load: Load,
}

/// A UIO device. Its regions are its maps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uio {
    pub name: String,
    pub shell: Option<Place>,
    pub control: Place,
    pub memory: UioMemory,
    pub load: Load,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "snake_case")]
pub enum UioMemory {
    /// `address` is where the design sees it, if not at its physical address.
    Window {
        region: u32,
        address: Option<u64>,
    },
    UDmaBuf(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serial {
    /// A path, in which `*` stands for any text.
    pub port: String,
    pub baud: u32,
    pub load: Load,
}

/// Where a block of registers starts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub region: u32,
    #[serde(default)]
    pub offset: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Load {
    /// The design is there already.
    Preloaded,
    /// Through the shell's configuration port.
    Port,
    /// A program and its arguments, to which the bitstream's path is added.
    Command(Vec<String>),
    /// The name of one of Linux's FPGA managers.
    FpgaManager(String),
}

/// What the open tools need to route a design, inside the serial shell, for a Lattice ECP5.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ecp5 {
    /// As nextpnr names it.
    pub device: String,
    pub package: String,
    pub speed: u32,
    pub oscillator_mhz: u32,
    pub pins: Pins,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    pub oscillator: String,
    pub receive: String,
    pub transmit: String,
}

impl Link {
    pub fn load(&self) -> &Load {
        match self {
            Link::Vfio(Vfio { load, .. })
            | Link::Uio(Uio { load, .. })
            | Link::Serial(Serial { load, .. }) => load,
        }
    }

    pub(crate) fn check(&self, board: &BoardSpec) -> Result<(), BoardMistake> {
        let memory = &board.memory;
        let (shell, control) = match self {
            Link::Vfio(vfio) => (Some(vfio.shell), Some(vfio.control)),
            Link::Uio(uio) => (uio.shell, Some(uio.control)),
            Link::Serial(_) => (None, None),
        };
        if shell.iter().chain(&control).any(|place| place.offset % 4 != 0 || place.region > 5) {
            return Err(BoardMistake::Rule("a `region` is from 0 to 5, and an `offset` is a multiple of 4"));
        }
        Err(BoardMistake::Rule(match (self, self.load()) {
            (_, Load::Command(words)) if words.is_empty() => "`command` needs a program's name",
            (_, Load::Port) if shell.is_none() => "`load = \"port\"` needs a `shell`, which holds the port",
            (Link::Vfio(_), _) if memory.page_bytes < 4096 => {
                "the IOMMU maps whole pages, so [memory] needs `page_bytes` of 4096 or more"
            }
            (Link::Serial(_), _)
                if memory.data_bits != 32 || !memory.bytes.is_power_of_two() || memory.bytes > 1 << 24 =>
            {
                "the serial shell's memory has `data_bits = 32`, and `bytes` a power of two up to 16 MiB"
            }
            (Link::Serial(Serial { baud, .. }), _)
                if *baud < 9600
                    || u64::from(*baud) * CYCLES_PER_BIT > u64::from(board.clock_mhz) * 1_000_000 =>
            {
                "`baud` is from 9600 to an eighth of the clock"
            }
            _ => return Ok(()),
        }))
    }
}

impl Ecp5 {
    pub(crate) const DEVICES: [&str; 10] =
        ["12k", "25k", "45k", "85k", "um-25k", "um-45k", "um-85k", "um5g-25k", "um5g-45k", "um5g-85k"];

    /// The PLL's dividers of the input, the feedback and the output, if it can make this clock.
    pub fn dividers(&self, clock_mhz: u32) -> Option<[u32; 3]> {
        let oscillator = self.oscillator_mhz;
        // The phase detector works from 3.125 MHz, and the PLL's own oscillator from 400 to 800.
        let input = (1..=oscillator * 8 / 25).find(|input| (clock_mhz * input).is_multiple_of(oscillator))?;
        let (feedback, output) = (clock_mhz * input / oscillator, (600 / clock_mhz).clamp(2, 128));
        (feedback <= 80 && (400..=800).contains(&(output * clock_mhz))).then_some([input, feedback, output])
    }

    pub(crate) fn check(&self, board: &BoardSpec) -> Result<(), BoardMistake> {
        let Self { device, package, speed, oscillator_mhz, pins } = self;
        let is_name =
            |word: &&String| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let words = [package, &pins.oscillator, &pins.receive, &pins.transmit];
        Err(if !matches!(board.link, Some(Link::Serial(_))) {
            BoardMistake::Rule("[ecp5] builds the serial shell, so it needs [link.serial]")
        } else if !Self::DEVICES.contains(&device.as_str()) {
            BoardMistake::Device(device.clone())
        } else if let Some(word) = words.into_iter().find(|word| !is_name(word)) {
            BoardMistake::PackageOrPin(word.clone())
        } else if !(6..=8).contains(speed) {
            BoardMistake::OutOfRange { key: "speed", value: *speed, range: 6..=8 }
        } else if !(8..=400).contains(oscillator_mhz) || self.dividers(board.clock_mhz).is_none() {
            BoardMistake::Clock { clock_mhz: board.clock_mhz, oscillator_mhz: *oscillator_mhz }
        } else {
            return Ok(());
        })
    }
}

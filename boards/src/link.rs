//! How the host reaches a real board, and how a design gets onto it.

use std::net::Ipv4Addr;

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
    Ethernet(Ethernet),
    Xrt(Xrt),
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
    /// The registers that move bytes to and from the card's own memory. Without them it works in the host's.
    pub dma: Option<Place>,
    pub load: Load,
}

/// A card that AMD's runtime drives and loads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Xrt {
    /// Of the card's user function.
    pub vendor: u16,
    pub device: u16,
    pub slot: Option<String>,
    /// XRT's own number for the card, in place of a search by the above.
    pub index: Option<u32>,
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
    /// Names in the `compatible` of a machine's device tree. Such a machine has the board, ready or not.
    #[serde(default)]
    pub machines: Vec<String>,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ethernet {
    /// A bitstream holds it. Without it the board is built for `USUAL_ADDRESS`, and never reached.
    pub address: Option<Ipv4Addr>,
    /// Of UDP.
    #[serde(default = "Ethernet::usual_port")]
    pub port: u16,
    pub load: Load,
}

impl Ethernet {
    pub const USUAL_ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 168, 1, 50);

    fn usual_port() -> u16 {
        26467
    }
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

impl Link {
    /// XRT has a way of its own.
    pub fn load(&self) -> Option<&Load> {
        match self {
            Link::Vfio(Vfio { load, .. })
            | Link::Uio(Uio { load, .. })
            | Link::Serial(Serial { load, .. })
            | Link::Ethernet(Ethernet { load, .. }) => Some(load),
            Link::Xrt(_) => None,
        }
    }

    pub(crate) fn check(&self, board: &BoardSpec) -> Result<(), BoardMistake> {
        let memory = &board.memory;
        let [shell, control, dma] = match self {
            Link::Vfio(vfio) => [Some(vfio.shell), Some(vfio.control), vfio.dma],
            Link::Uio(uio) => [uio.shell, Some(uio.control), None],
            Link::Serial(_) | Link::Ethernet(_) | Link::Xrt(_) => [None; 3],
        };
        if [shell, control, dma].iter().flatten().any(|place| place.offset % 4 != 0 || place.region > 5) {
            return Err(BoardMistake::Rule("a `region` is from 0 to 5, and an `offset` is a multiple of 4"));
        }
        Err(BoardMistake::Rule(match (self, self.load()) {
            (_, Some(Load::Command(words))) if words.is_empty() => "`command` needs a program's name",
            (_, Some(Load::Port)) if shell.is_none() => {
                "`load = \"port\"` needs a `shell`, which holds the port"
            }
            (Link::Vfio(_), _) if dma.is_none() && memory.page_bytes < 4096 => {
                "the IOMMU maps whole pages, so [memory] needs `page_bytes` of 4096 or more"
            }
            (Link::Vfio(_), _) if dma.is_some() && memory.bytes > 1 << 32 => {
                "with `dma`, `bytes` is 4 GiB at most"
            }
            (Link::Serial(_) | Link::Ethernet(_), _)
                if !memory.bytes.is_power_of_two() || memory.bytes > 1 << 31 =>
            {
                "behind a serial line or Ethernet, `bytes` is a power of two up to 2 GiB"
            }
            (Link::Ethernet(Ethernet { address, port, .. }), _)
                if *port == 0
                    || address
                        .is_some_and(|it| it.is_unspecified() || it.is_broadcast() || it.is_multicast()) =>
            {
                "the `address` is that of one host, and the `port` is not 0"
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

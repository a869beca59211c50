//! The two shells that open tools put around a design.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{BoardMistake, BoardSpec, Link};

/// A target of `litex-boards`, which gives the clocks, the DRAM and the Ethernet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Litex {
    pub target: String,
    /// Arguments of the target's `BaseSoC`.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
}

/// A bare Lattice ECP5, with a serial line and memory in block RAM.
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

impl Litex {
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.options.keys().chain([&self.target])
    }

    pub(crate) fn check(&self, board: &BoardSpec) -> Result<(), BoardMistake> {
        let is_name = |word: &&String| {
            !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
        };
        Err(if !matches!(board.link, Some(Link::Serial(_) | Link::Ethernet(_))) {
            BoardMistake::Rule("[litex] needs [link.serial] or [link.ethernet]")
        } else if board.ecp5.is_some() {
            BoardMistake::Rule("[litex] and [ecp5] are two shells, and a board has one")
        } else if let Some(word) = self.names().find(|word| !is_name(word)) {
            BoardMistake::TargetOrOption(word.clone())
        } else {
            return Ok(());
        })
    }
}

impl Ecp5 {
    /// The ULX3S's ESP32 loads a bitstream of its own unless this pin is high.
    pub fn pin_to_hold_high(&self) -> Option<&'static str> {
        let Pins { oscillator, receive, transmit } = &self.pins;
        ([&self.package, oscillator, receive, transmit] == ["CABGA381", "G2", "M1", "L4"]).then_some("L2")
    }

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
        } else if board.memory.data_bits != 32 || board.memory.bytes > 1 << 24 {
            BoardMistake::Rule("memory in block RAM has `data_bits = 32`, and `bytes` up to 16 MiB")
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

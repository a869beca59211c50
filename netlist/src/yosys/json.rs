//! The parts of Yosys's JSON that matter here. Ordered maps make the result repeat.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub(super) struct Design {
    pub modules: BTreeMap<String, Module>,
}

#[derive(Deserialize)]
pub(super) struct Module {
    pub ports: BTreeMap<String, Port>,
    pub cells: BTreeMap<String, Cell>,
    pub netnames: BTreeMap<String, Wire>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Direction {
    Input,
    Output,
    Inout,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(untagged)]
pub(super) enum Bit {
    Wire(u64),
    /// `0`, `1`, `x` or `z`.
    Level(char),
}

#[derive(Deserialize)]
pub(super) struct Port {
    pub direction: Direction,
    pub bits: Vec<Bit>,
}

#[derive(Deserialize)]
pub(super) struct Wire {
    pub hide_name: u8,
    pub bits: Vec<Bit>,
    pub attributes: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Cell {
    #[serde(rename = "type")]
    pub kind: String,
    pub parameters: BTreeMap<String, Value>,
    pub attributes: BTreeMap<String, Value>,
    #[serde(default)]
    pub port_directions: BTreeMap<String, Direction>,
    pub connections: BTreeMap<String, Vec<Bit>>,
}

/// Nothing if it is not there.
pub(super) fn text<'a>(values: &'a BTreeMap<String, Value>, name: &str) -> &'a str {
    values.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// The bits of a constant, least significant first. What is undefined is zero.
pub(super) fn levels(digits: &str) -> impl Iterator<Item = bool> {
    digits.bytes().rev().map(|digit| digit == b'1')
}

impl Cell {
    pub fn port(&self, name: &str) -> &[Bit] {
        self.connections.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn number(&self, name: &str) -> u32 {
        levels(text(&self.parameters, name)).take(32).zip(0..).map(|(set, bit)| u32::from(set) << bit).sum()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.number(name) != 0
    }

    pub fn outputs(&self) -> impl Iterator<Item = &[Bit]> {
        let outputs = self.port_directions.iter().filter(|(_, direction)| **direction == Direction::Output);
        outputs.map(|(name, _)| self.port(name))
    }
}

//! The parts of Yosys's JSON that matter here. Ordered maps make the result repeat.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

#[derive(Deserialize, Serialize)]
pub(super) struct Design {
    pub modules: BTreeMap<String, Module>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Module {
    pub ports: BTreeMap<String, Port>,
    pub cells: BTreeMap<String, Cell>,
    pub netnames: BTreeMap<String, Wire>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Direction {
    Input,
    Output,
    Inout,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub(super) enum Bit {
    Wire(u64),
    /// `0`, `1`, `x` or `z`.
    Level(char),
}

#[derive(Deserialize, Serialize)]
pub(super) struct Port {
    pub direction: Direction,
    pub bits: Vec<Bit>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Wire {
    pub hide_name: u8,
    pub bits: Vec<Bit>,
    pub attributes: BTreeMap<String, Value>,
}

#[derive(Deserialize, Serialize)]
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

impl Module {
    pub fn read(json: &[u8], top: &str) -> Result<Module, Error> {
        let mut design: Design =
            serde_json::from_slice(json).map_err(|error| Error::new("Yosys's JSON", error))?;
        design.modules.remove(top).ok_or_else(|| Error::new(top, "there is no such module"))
    }

    pub fn name_of(&self, bits: &[Bit]) -> Option<&str> {
        let bit = bits.first().filter(|bit| matches!(bit, Bit::Wire(_)))?;
        let wires = self.netnames.iter().filter(|(_, wire)| wire.hide_name == 0 && wire.bits.contains(bit));
        wires.map(|(name, _)| name.as_str()).min_by_key(|name| name.len())
    }

    pub fn at_cell(&self, cell: &Cell, cause: impl ToString) -> Error {
        // A span reads `file:line.column-line.column`, and several are joined by bars.
        let name = cell.outputs().find_map(|bits| self.name_of(bits));
        let attributes =
            [&cell.attributes].into_iter().chain(name.map(|name| &self.netnames[name].attributes));
        let span = attributes.filter_map(|it| text(it, "src").split('|').next()?.rsplit_once(':')).next();
        let line = span.map(|(file, rest)| format!("{file}:{}", rest.split('.').next().unwrap_or(rest)));
        let name = name.map(|name| format!("`{name}`"));
        let place: Vec<_> = line.into_iter().chain(name).collect();
        Error::new(if place.is_empty() { "the design".into() } else { place.join(": ") }, cause)
    }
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

    pub fn inputs(&self) -> impl Iterator<Item = &[Bit]> {
        self.ports(Direction::Input)
    }

    pub fn outputs(&self) -> impl Iterator<Item = &[Bit]> {
        self.ports(Direction::Output)
    }

    fn ports(&self, direction: Direction) -> impl Iterator<Item = &[Bit]> {
        self.port_directions.iter().filter(move |(_, it)| **it == direction).map(|(name, _)| self.port(name))
    }
}

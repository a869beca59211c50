//! Writes the text form.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_ir::Location;
use gatecl_netlist::Op;

use crate::attributes::{self, changed, words};
use crate::graph::{Choices, Graph, Kind, NodeId, TOP};

/// Larger constants are written in hexadecimal.
const LARGEST_DECIMAL: u128 = 0xffff;

fn at(place: Location) -> String {
    if place.line == 0 { String::new() } else { format!(" @{}:{}", place.file, place.line) }
}

impl Display for Choices {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let memories = self.memories.iter().map(|(id, chosen)| (format!(" {id}"), changed(chosen)));
        let mut lines =
            [(String::new(), changed(self))].into_iter().chain(memories).filter(|it| !it.1.is_empty());
        lines.try_for_each(|(subject, chosen)| writeln!(f, "choose{subject}{chosen}"))
    }
}

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "kernel{}{}", changed(&self.header), at(self.header.at))?;
        for (id, object) in &self.objects {
            writeln!(f, "object {id}{}{}", changed(object), at(object.at))?;
        }
        for (id, scope) in self.scopes.iter().filter(|it| it.0 != TOP) {
            writeln!(f, "scope {id}{}{}", changed(scope), at(scope.at))?;
        }
        write!(f, "{}", self.choices)?;
        let labels = self.labels();
        let mut open = None;
        for (id, node) in self.nodes.iter().filter(|it| !labels[it.0].is_empty() && self.bits(it.0).is_none())
        {
            // These are outside all loops wherever they stand.
            let is_anywhere = node.uniform || matches!(node.kind, Kind::Item(_));
            let scope = open.filter(|_| is_anywhere).unwrap_or(node.scope);
            let indent = "  ".repeat(self[scope].depth as usize);
            if open.replace(scope) != Some(scope) {
                writeln!(f, "{indent}{scope}:")?;
            }
            let result =
                if node.width > 0 { format!(" {} i{} =", labels[id], node.width) } else { String::new() };
            writeln!(f, "{indent} {result}{}{}", self.definition(id, &labels), at(node.at))?;
        }
        Ok(())
    }
}

impl Graph {
    /// What the text form calls each node. Those that it leaves out have the empty string.
    pub fn labels(&self) -> SecondaryMap<NodeId, String> {
        let mut used = EntitySet::new();
        for id in self.ids().rev() {
            if !self[id].kind.is_pure() || used.contains(id) {
                used.insert(id);
                used.extend(self.operands(id));
            }
        }
        let mut labels = SecondaryMap::new();
        let mut numbers = 0..;
        for (id, node) in self.nodes.iter().filter(|it| used.contains(it.0)) {
            labels[id] = match (self.bits(id), self.value(id)) {
                (_, Some(small @ ..=LARGEST_DECIMAL)) => format!("{small}:i{}", node.width),
                (Some(bits), _) => format!("0x{bits:x}:i{}", node.width),
                _ => {
                    let name = node.name.as_ref().map(|name| format!("{name}.")).unwrap_or_default();
                    format!("%{name}{}", numbers.next().expect("numbers do not end"))
                }
            };
        }
        labels
    }

    fn definition(&self, id: NodeId, labels: &SecondaryMap<NodeId, String>) -> String {
        let (mut attributes, label) = match &self[id].kind {
            Kind::Op { op, operands } => {
                let number = match *op {
                    Op::Slice { low } => format!(" low={low}"),
                    Op::Extract { stride } => format!(" stride={stride}"),
                    _ => String::new(),
                };
                let operands: String = operands.iter().map(|&it| format!(" {}", labels[it])).collect();
                return format!(" {}{operands}{number}", op.mnemonic());
            }
            Kind::Call { function, operands } => {
                let operands: String = operands.iter().map(|&it| format!(" {}", labels[it])).collect();
                return format!(" call {}{operands}", function.name());
            }
            &Kind::Access(access) => {
                (attributes::of(&self[access], Some(Default::default())), access.to_string())
            }
            kind => (attributes::of(kind, None), String::new()),
        };
        for value in attributes.values_mut() {
            if let Ok(operand) = serde_json::from_value::<NodeId>(value.clone()) {
                *value = labels[operand].clone().into();
            }
        }
        words(attributes, &label)
    }
}

//! The front end's syntax tree, as its JSON has it.

use serde_json::Value;

/// The parts of a statement that run before its others.
const FIRST: [&str; 6] = ["initializers", "stopExpr", "cond", "conditions", "expr", "right"];

#[derive(Clone, Copy, PartialEq)]
pub struct Node<'a>(pub &'a Value);

/// A variable or a subroutine of one instance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol<'a> {
    pub address: u64,
    pub name: &'a str,
}

impl<'a> Node<'a> {
    /// A part that is missing has no kind and no parts.
    pub fn get(self, key: &str) -> Node<'a> {
        Node(&self.0[key])
    }

    pub fn has(self, key: &str) -> bool {
        !self.0[key].is_null()
    }

    pub fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    pub fn kind(self) -> &'a str {
        self.text("kind")
    }

    pub fn list(self, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.0[key].as_array().into_iter().flatten().map(Node)
    }

    /// What this declares.
    pub fn declared(self) -> Option<Symbol<'a>> {
        Some(Symbol { address: self.0["addr"].as_u64()?, name: self.text("name") })
    }

    /// What this refers to.
    pub fn link(self, key: &str) -> Option<Symbol<'a>> {
        let (address, name) = self.text(key).split_once(' ')?;
        Some(Symbol { address: address.parse().ok()?, name })
    }

    /// With their keys, in the order that they run, and without the branches that parameters rule out.
    pub fn parts(self) -> Vec<(&'a str, Node<'a>)> {
        let Some(fields) = self.0.as_object().filter(|_| self.0["isUninstantiated"] != true) else {
            return Vec::new();
        };
        let condition =
            self.list("conditions").next().map(|it| it.get("expr")).filter(|it| it.has("constant"));
        let dead = condition.map(|it| if it.is_zero() { "ifTrue" } else { "ifFalse" });
        let mut parts = Vec::new();
        for (key, value) in fields.iter().filter(|(key, _)| Some(key.as_str()) != dead) {
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            parts.extend(values.iter().filter(|it| it.is_object()).map(|it| (key.as_str(), Node(it))));
        }
        parts.sort_by_key(|(key, _)| FIRST.iter().position(|first| first == key).unwrap_or(FIRST.len()));
        parts
    }

    /// This and all below it, each before its parts.
    pub fn nodes(self) -> impl Iterator<Item = Node<'a>> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.parts().into_iter().rev().map(|(_, part)| part));
            Some(node)
        })
    }

    /// The only statement of a block.
    pub fn unwrapped(self) -> Node<'a> {
        let statements: Vec<_> = self.list("list").filter(|it| it.kind() != "VariableDeclaration").collect();
        match (self.kind(), &statements[..]) {
            ("Block", _) => self.get("body").unwrapped(),
            ("List", [only]) => only.unwrapped(),
            _ => self,
        }
    }

    pub fn is_zero(self) -> bool {
        let constant = self.text("constant");
        let digits = constant.split_once('\'').map_or(constant, |(_, rest)| rest.trim_start_matches('s'));
        ["0", "b0", "d0", "h0"].contains(&digits)
    }

    /// What an assignment, an increment or a decrement writes to.
    pub fn target(self) -> Option<Node<'a>> {
        match self.kind() {
            "Assignment" => Some(self.get("left")),
            "UnaryOp" if self.text("op").ends_with("crement") => Some(self.get("operand")),
            _ => None,
        }
    }

    /// The variables that a target is made of, without those of its indices.
    pub fn variables(self) -> Vec<Symbol<'a>> {
        match self.link("symbol") {
            Some(symbol) => vec![symbol],
            None if self.has("value") => self.get("value").variables(),
            None => self.parts().into_iter().flat_map(|(_, part)| part.variables()).collect(),
        }
    }

    /// The variables that this or anything below it assigns.
    pub fn written(self) -> impl Iterator<Item = Symbol<'a>> {
        self.nodes().filter_map(Node::target).flat_map(Node::variables)
    }

    /// The variables that the `for` loops below this step.
    pub fn counters(self) -> impl Iterator<Item = Symbol<'a>> {
        self.nodes().flat_map(|it| it.list("steps")).flat_map(Node::written)
    }
}

/// The bits of a type that is a plain vector or integer.
pub fn width(ty: &str) -> Option<u64> {
    let (name, ranges) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
    let element = match name.split(' ').next()? {
        "logic" | "reg" | "bit" => 1,
        "byte" => 8,
        "shortint" => 16,
        "int" | "integer" => 32,
        "longint" => 64,
        _ => return None,
    };
    Some(element * bounds(ranges).iter().map(|(left, right)| left.abs_diff(*right) + 1).product::<u64>())
}

/// The left and right bounds in text such as `[0:3][7:4]`.
pub fn bounds(ranges: &str) -> Vec<(i64, i64)> {
    let pairs = ranges.split(['[', ']']).filter_map(|range| range.split_once(':'));
    pairs.filter_map(|(left, right)| Some((left.parse().ok()?, right.parse().ok()?))).collect()
}

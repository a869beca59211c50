//! Reads the names that Clang gives to overloaded functions.

/// One parameter, without its qualifiers.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// A built-in type's letter, `Dh` for `half`, or the name of another type.
    pub scalar: String,
    pub lanes: u32,
    pub is_pointer: bool,
}

impl Parameter {
    pub fn letter(&self) -> char {
        self.scalar.chars().next().unwrap_or('v')
    }

    pub fn is_unsigned(&self) -> bool {
        matches!(self.scalar.as_str(), "h" | "t" | "j" | "m")
    }
}

#[derive(Debug, PartialEq)]
pub struct Overload<'a> {
    pub name: &'a str,
    pub parameters: Vec<Parameter>,
}

/// The name as the source has it.
pub fn plain_name(symbol: &str) -> &str {
    symbol.strip_prefix("_Z").and_then(|mut rest| counted(&mut rest)).unwrap_or(symbol)
}

impl Overload<'_> {
    pub fn parse(symbol: &str) -> Option<Overload<'_>> {
        let mut rest = symbol.strip_prefix("_Z")?;
        let name = counted(&mut rest)?;
        let (mut parameters, mut seen) = (Vec::new(), Vec::new());
        while !rest.is_empty() && rest != "v" {
            parameters.push(parameter(&mut rest, &mut seen)?);
        }
        Some(Overload { name, parameters })
    }
}

/// The symbol of the overload that takes scalars, and pointers to `private` ones.
pub fn scalar_symbol(name: &str, parameters: &[Parameter]) -> String {
    let codes = parameters.iter().map(|it| format!("{}{}", if it.is_pointer { "P" } else { "" }, it.scalar));
    format!("_Z{}{name}{}", name.len(), codes.collect::<String>())
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    digits.parse().ok().inspect(|_| *rest = after)
}

fn counted<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let length = number(rest)?;
    let (name, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(name)
}

/// `seen` holds the types that a later `S_` may stand for.
fn parameter(rest: &mut &str, seen: &mut Vec<Parameter>) -> Option<Parameter> {
    let plain = |scalar: &str| Parameter { scalar: scalar.into(), lanes: 1, is_pointer: false };
    let parsed = if eat(rest, "P") {
        Parameter { is_pointer: true, ..parameter(rest, seen)? }
    } else if eat(rest, "U7_Atomic") {
        parameter(rest, seen)?
    } else if rest.starts_with(['U', 'K', 'V', 'r']) {
        while (rest.starts_with("U3AS") && eat(rest, "U") && counted(rest).is_some())
            || ["K", "V", "r"].iter().any(|qualifier| eat(rest, qualifier))
        {}
        (!rest.starts_with('U') || rest.starts_with("U7_Atomic")).then(|| parameter(rest, seen))??
    } else if eat(rest, "Dv") {
        let lanes = number(rest).filter(|_| eat(rest, "_"))? as u32;
        Parameter { lanes, ..parameter(rest, seen)? }
    } else if eat(rest, "S") {
        let index = number(rest).map_or(0, |index| index + 1);
        return eat(rest, "_").then(|| seen.get(index).or(seen.last()).cloned())?;
    } else if let Some(name) = counted(rest) {
        plain(name)
    } else {
        let (code, after) = rest.split_at_checked(if rest.starts_with('D') { 2 } else { 1 })?;
        *rest = after;
        return Some(plain(code));
    };
    seen.push(parsed.clone());
    Some(parsed)
}

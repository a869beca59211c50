//! The ways in which a test file gives numbers, for an argument or for what is expected.

use std::io::{BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::de::DeValue;

use super::element::{Array, Element, Kind, Number, Scalar};
use super::node::{Node, quoted_list};
use super::npy;
use crate::files::{self, size};

const SOURCES: [&str; 5] = ["fill", "values", "ramp", "random", "file"];
/// What `random = true` gives a float.
const USUAL_FLOATS: [Number; 2] = [Number::Int(-1), Number::Int(1)];

enum Source {
    Fill(Number),
    Values(Vec<Number>),
    Ramp { start: Number, step: Number },
    Random(Option<[Number; 2]>),
    File(PathBuf),
}

pub struct Data<'a> {
    pub node: Node<'a>,
    source: Source,
    count: Option<Vec<u64>>,
    pub ty: Option<Element>,
}

/// What the numbers are for.
pub struct Purpose<'a> {
    /// With `seed`, it decides random numbers, so that they stay as they are when a case changes.
    pub name: &'a str,
    pub seed: u64,
    /// As the kernel spells it.
    pub ty: &'a str,
    /// Where the file gives no count.
    pub shape: &'a [u64],
    pub max_bytes: u64,
}

fn flatten(node: &Node, numbers: &mut Vec<Number>) -> Result<()> {
    if node.value.is_array() {
        return node.items().iter().try_for_each(|item| flatten(item, numbers));
    }
    numbers.push(node.number()?);
    Ok(())
}

impl Source {
    fn values(node: &Node) -> Result<Source> {
        let mut numbers = Vec::new();
        flatten(node, &mut numbers).map(|()| Source::Values(numbers))
    }

    fn read(table: &Node) -> Result<Source> {
        let mut given = SOURCES.into_iter().filter_map(|key| Some((key, table.get(key)?)));
        let (first, step) = (given.next(), table.get("step"));
        if let Some((_, second)) = given.next() {
            bail!(second.mistake(format!("only one of {} can be given", quoted_list(SOURCES))));
        }
        Ok(match (first, step) {
            (Some(("ramp", start)), step) => Source::Ramp {
                start: start.number()?,
                step: step.map_or(Ok(Number::Int(1)), |it| it.number())?,
            },
            (_, Some(step)) => bail!(step.mistake("this goes with `ramp`")),
            (None, _) => Source::Fill(Number::Int(0)),
            (Some(("fill", node)), _) => Source::Fill(node.number()?),
            (Some(("values", node)), _) => Source::values(&node)?,
            (Some(("file", node)), _) => Source::File(node.file.beside(node.text()?)),
            (Some((_, node)), _) => match &node.items()[..] {
                [least, most] => Source::Random(Some([least.number()?, most.number()?])),
                _ if node.value.as_bool() == Some(true) => Source::Random(None),
                _ => bail!(node.expected("true, or the least and the greatest value, as in [0, 9]")),
            },
        })
    }
}

impl<'a> Data<'a> {
    pub fn read(node: Node<'a>) -> Result<Self> {
        let source = match node.value {
            DeValue::Integer(_) | DeValue::Float(_) => Source::Fill(node.number()?),
            DeValue::Array(_) => Source::values(&node)?,
            DeValue::Table(_) => {
                node.allow(&[&SOURCES, &["step", "count", "type"]]).and_then(|()| Source::read(&node))?
            }
            _ => bail!(node.expected("a number, a list, or a table such as { file = \"x.npy\" }")),
        };
        let ty =
            |it: Node| Element::named(it.text()?).ok_or_else(|| it.expected("a type such as \"float4\""));
        let count = node.get("count").map(|it| it.sizes(1)).transpose()?;
        Ok(Data { source, count, ty: node.get("type").map(ty).transpose()?, node })
    }

    pub fn make(&self, purpose: &Purpose) -> Result<Array> {
        self.generate(purpose).map_err(|cause| self.node.mistake(cause))
    }

    /// The size of `local` memory, which has no contents.
    pub fn local_bytes(&self, purpose: &Purpose) -> Result<u64> {
        let is_bare = self.count.is_some() && SOURCES.iter().all(|key| self.node.get(key).is_none());
        ensure!(is_bare, self.node.mistake("`local` memory takes only a size, as in { count = 64 }"));
        Ok(self.make(purpose)?.bytes.len() as u64)
    }

    fn generate(&self, purpose: &Purpose) -> Result<Array> {
        let element = self.ty.or_else(|| Element::named(purpose.ty));
        let unknown =
            || anyhow!("`{}` is not a built-in type: say what it holds, as in type = \"float\"", purpose.ty);
        let array = match &self.source {
            Source::File(path) => {
                let bytes = files::read_at_most(path, purpose.max_bytes)?;
                let is_npy = npy::is_one(&bytes) || files::extension(path) == "npy";
                let array = if is_npy { npy::parse(&bytes, element) } else { raw(bytes, element) };
                array.with_context(|| path.display().to_string())?
            }
            Source::Values(numbers) => {
                let element @ Element { scalar, lanes } = element.ok_or_else(unknown)?;
                let count = numbers.len();
                ensure!(count.is_multiple_of(lanes), "{count} numbers do not make whole `{element}`s");
                numbers.iter().try_for_each(|&it| scalar.admit(it).map(drop))?;
                Array::from_fn(element, vec![(count / lanes) as u64], |index| scalar.bits(numbers[index]))
            }
            _ => return self.compute(element.ok_or_else(unknown)?, purpose),
        };
        let Some(shape) = self.count.clone() else { return Ok(array) };
        let count = array.elements() as u64;
        ensure!(product(&shape, 1) == count, "it has {count} elements, and `count` is {shape:?}");
        Ok(Array { shape, ..array })
    }

    fn compute(&self, element: Element, purpose: &Purpose) -> Result<Array> {
        let (shape, scalar) = (self.count.as_deref().unwrap_or(purpose.shape).to_vec(), element.scalar);
        let bytes = product(&shape, element.bytes() as u64);
        ensure!(
            bytes <= purpose.max_bytes,
            "it takes {}, and the limit is {}",
            size(bytes),
            size(purpose.max_bytes)
        );
        let mut next: Box<dyn FnMut(usize) -> Number> = match self.source {
            Source::Fill(number) => scalar.admit(number).map(|it| Box::new(move |_| it))?,
            Source::Ramp { start, step } => match scalar.admit(start)? {
                Number::Float(start) => Box::new(move |at| Number::Float(start + step.float() * at as f64)),
                Number::Int(start) => {
                    let step =
                        step.whole().with_context(|| format!("a ramp of `{scalar}` needs a whole step"))?;
                    Box::new(move |at| Number::Int(start.wrapping_add(step.wrapping_mul(at as i128))))
                }
            },
            Source::Random(bounds) => Box::new(random(scalar, bounds, purpose)?),
            Source::Values(_) | Source::File(_) => unreachable!("these bring their own numbers"),
        };
        Ok(Array::from_fn(element, shape, |index| scalar.bits(next(index))))
    }
}

fn product(shape: &[u64], first: u64) -> u64 {
    shape.iter().copied().fold(first, u64::saturating_mul)
}

fn raw(bytes: Vec<u8>, element: Option<Element>) -> Result<Array> {
    let (element, length) = (element.unwrap_or(Element { scalar: Scalar::BYTE, lanes: 1 }), bytes.len());
    ensure!(length.is_multiple_of(element.bytes()), "its {length} bytes do not make whole `{element}`s");
    Ok(Array { element, shape: vec![(length / element.bytes()) as u64], bytes })
}

/// The numbers of a seed are part of the file's format, so they come from a hash, which never changes.
fn random(
    scalar: Scalar,
    bounds: Option<[Number; 2]>,
    purpose: &Purpose,
) -> Result<impl FnMut(usize) -> Number + use<>> {
    let usual = if scalar.kind == Kind::Float { USUAL_FLOATS } else { scalar.limits().map(Number::Int) };
    let [least, most] = bounds.unwrap_or(usual).map(|it| scalar.admit(it));
    let (least, most) = (least?, most?);
    let is_ordered = match (least, most) {
        (Number::Int(least), Number::Int(most)) => least <= most,
        _ => least.float() <= most.float() && least.float().is_finite() && most.float().is_finite(),
    };
    ensure!(is_ordered, "`random` takes the least value and then the greatest, both finite");
    let mut hasher = blake3::Hasher::new();
    let mut stream = BufReader::new(
        hasher.update(&purpose.seed.to_le_bytes()).update(purpose.name.as_bytes()).finalize_xof(),
    );
    Ok(move |_| {
        let mut word = [0; 8];
        stream.read_exact(&mut word).expect("a hash's output has no end");
        let word = u64::from_le_bytes(word);
        if let (Number::Int(least), Number::Int(most)) = (least, most) {
            return Number::Int(least + ((u128::from(word) * (most - least + 1) as u128) >> 64) as i128);
        }
        let (share, least, most) = ((word >> 11) as f64 / (1u64 << 53) as f64, least.float(), most.float());
        Number::Float((least * (1.0 - share) + most * share).clamp(least, most))
    })
}

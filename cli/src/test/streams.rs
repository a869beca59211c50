//! A case's streams: what its inputs get, how often each end pauses, and what its outputs must give.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use gatecl_bitstreams::{Channel, Manifest, Stream};
use gatecl_hal::streams::{MOST_BYTES, Streams};

use super::array::{Array, Type};
use super::compare::{self, Tolerance};
use super::data::{Data, Purpose};
use super::file::Case;
use super::node::{Node, quoted_list};

const MOST_PAUSES: f64 = 0.99;

/// What each output gave, by its name.
pub type Outputs = BTreeMap<String, Vec<u8>>;

pub struct StreamKeys<'a> {
    pub inputs: BTreeMap<&'a str, Data<'a>>,
    /// A share for every output, or a table of them.
    back_pressure: Option<Node<'a>>,
    take: Option<Node<'a>>,
}

impl<'a> StreamKeys<'a> {
    pub fn read(case: &Node<'a>, root: &Node<'a>) -> Result<Self> {
        let mut inputs = BTreeMap::new();
        for table in [root, case].into_iter().filter_map(|it| it.get("streams")) {
            for (name, node) in table.entries()? {
                inputs.insert(name, Data::read(node)?);
            }
        }
        let [back_pressure, take] = ["back_pressure", "take"].map(|key| case.get(key).or(root.get(key)));
        Ok(StreamKeys { inputs, back_pressure, take })
    }

    fn pauses(&self, name: &str, is_input: bool) -> Result<f64> {
        let own = self.back_pressure.as_ref().and_then(|all| match all.value.is_table() {
            true => all.get(name),
            false => (!is_input).then(|| all.clone()),
        });
        let Some(node) = own else { return Ok(0.0) };
        let share = node.number().ok().map(|it| it.float()).filter(|it| (0.0..=MOST_PAUSES).contains(it));
        share.ok_or_else(|| node.expected(&format!("a share of the cycles, from 0 to {MOST_PAUSES}")))
    }
}

pub struct BoundStream<'a> {
    pub stream: Stream,
    pub ty: Type,
    /// `None` for an output.
    pub input: Option<Vec<u8>>,
    pub pauses: f64,
    /// The items after which an output closes.
    pub take: Option<u64>,
    pub check: Option<StreamCheck<'a>>,
}

pub struct StreamCheck<'a> {
    node: Node<'a>,
    /// `None` for what the reference gives.
    expected: Option<Vec<u8>>,
}

pub fn has(manifest: &Manifest, name: &str) -> bool {
    manifest.streams().any(|it| it.1.name == name)
}

pub fn bind<'a>(
    case: &Case<'a>,
    subject: &Manifest,
    reference: Option<&Manifest>,
    seed: u64,
) -> Result<Vec<BoundStream<'a>>> {
    check_names(case, subject)?;
    let same_in_reference = |channel: &Channel, name: &str| {
        let other = reference.into_iter().flat_map(Manifest::streams).find(|it| it.1.name == name);
        other.is_some_and(|(it, _)| {
            (it.item_bytes, it.reader.is_some()) == (channel.item_bytes, channel.reader.is_some())
        })
    };
    for (side, (_, stream)) in
        case.reference.iter().cycle().zip(reference.into_iter().flat_map(Manifest::streams))
    {
        let is_shared =
            subject.streams().any(|it| it.1.name == stream.name && same_in_reference(it.0, &stream.name));
        let cause = format!("the program has no stream like the reference's `{}`", stream.name);
        ensure!(is_shared, side.node.mistake(cause));
    }
    let bind = |(channel, stream): (&Channel, &Stream)| {
        let (name, is_input) = (stream.name.as_str(), channel.reader.is_some());
        let ty = stream
            .holds
            .as_ref()
            .and_then(Type::described)
            .unwrap_or(Type::Opaque(channel.item_bytes as usize));
        let items = |data: &Data| items(data, stream, &ty, seed);
        let missing =
            || case.node.mistake(format!("`streams.{name}` is missing, which the program reads as `{ty}`"));
        let input =
            is_input.then(|| items(case.streams.inputs.get(name).ok_or_else(missing)?)).transpose()?;
        let is_ignored = case.ignore.iter().any(|it| it.text().is_ok_and(|it| it == name));
        let check = match (case.expect.get(name), &case.reference) {
            (Some(data), _) if is_input => bail!(data.node.mistake("this stream is an input")),
            (Some(data), _) => Some(StreamCheck { node: data.node.clone(), expected: Some(items(data)?) }),
            (None, Some(side)) if !is_input && !is_ignored => {
                let cause =
                    format!("the reference does not write the stream `{name}`: `expect` or `ignore` it");
                ensure!(same_in_reference(channel, name), side.node.mistake(cause));
                Some(StreamCheck { node: side.node.clone(), expected: None })
            }
            _ => None,
        };
        let most = (MOST_BYTES / ty.bytes()) as u64;
        let take =
            case.streams.take.as_ref().and_then(|it| it.get(name)).map(|it| it.whole(0, most)).transpose()?;
        let pauses = case.streams.pauses(name, is_input)?;
        Ok(BoundStream { stream: stream.clone(), ty, input, pauses, take, check })
    };
    subject.streams().map(bind).collect()
}

/// The top of the file speaks of other cases' streams too, so only the case's own names must be the program's.
fn check_names(case: &Case, subject: &Manifest) -> Result<()> {
    let keys = &case.streams;
    ensure!(
        subject.has_streams() || !case.subject.launches.is_empty(),
        case.node
            .mistake("`kernel` is missing, here and at the top of the file, and the program has no streams")
    );
    keys.take.iter().try_for_each(|it| it.entries().map(drop))?;
    for (key, kind, is_input) in
        [("streams", "input", Some(true)), ("take", "output", Some(false)), ("back_pressure", "stream", None)]
    {
        let Some(table) = case.node.get(key).filter(|it| it.value.is_table()) else { continue };
        let fitting =
            || subject.streams().filter(|it| is_input.is_none_or(|input| it.0.reader.is_some() == input));
        for (name, node) in table.entries()? {
            let names = || quoted_list(fitting().map(|it| &it.1.name));
            ensure!(
                fitting().any(|it| it.1.name == name),
                node.mistake(format!("the program has no such {kind}; it has {}", names()))
            );
        }
    }
    Ok(())
}

fn items(data: &Data, stream: &Stream, ty: &Type, seed: u64) -> Result<Vec<u8>> {
    ensure!(
        data.has_length(),
        data.node.mistake("a stream's data needs a length: give a `count`, a list or a file")
    );
    let (name, spelling, max_bytes) = (&*stream.name, &*ty.to_string(), MOST_BYTES as u64);
    let mut bytes = data.make(&Purpose { name, seed, spelling, ty: Some(ty), shape: &[], max_bytes })?.bytes;
    let cause = format!("{} bytes do not make whole `{ty}`s", bytes.len());
    ensure!(bytes.len().is_multiple_of(ty.bytes()), data.node.mistake(cause));
    stream.narrow(&mut bytes, ty.bytes());
    Ok(bytes)
}

/// The other ends for one run.
pub fn ends(bound: &[BoundStream], manifest: &Manifest, seed: u64) -> Streams {
    let mut streams = Streams::new(manifest, seed);
    for end in streams.ends_mut() {
        let Some(own) = bound.iter().find(|it| it.stream.name == end.stream.name) else { continue };
        end.pauses = own.pauses;
        own.input.iter().for_each(|items| end.feed(items.clone()));
        // One item too many shows that there are more, and ends a kernel that would write for ever.
        let expected = own.check.as_ref().and_then(|it| it.expected.as_ref());
        let room = own.take.or(expected.map(|it| (it.len() / end.item_bytes) as u64 + 1));
        room.into_iter().for_each(|items| end.close_after(items));
    }
    streams
}

impl BoundStream<'_> {
    /// `None` if it is not compared.
    pub fn wanted<'s>(&'s self, reference: Option<&'s Outputs>) -> Option<&'s [u8]> {
        let expected = self.check.as_ref()?.expected.as_ref();
        expected.or_else(|| reference?.get(&self.stream.name)).map(Vec::as_slice)
    }

    pub fn differences(
        &self,
        found: &Outputs,
        reference: Option<&Outputs>,
        tolerance: Tolerance,
    ) -> Vec<String> {
        let (name, each) = (&self.stream.name, self.ty.bytes());
        let (Some(check), Some(wanted), Some(found)) = (&self.check, self.wanted(reference), found.get(name))
        else {
            return Vec::new();
        };
        let (place, source) =
            (check.node.place(), if check.expected.is_some() { "what is expected" } else { "the reference" });
        let common = wanted.len().min(found.len());
        let (shape, bytes) = (vec![(common / each) as u64], wanted[..common].to_vec());
        let wanted_part = Array { ty: self.ty.clone(), shape, bytes };
        let mut lines = compare::differences(name, None, &found[..common], &wanted_part, &self.ty, tolerance);
        lines
            .first_mut()
            .into_iter()
            .for_each(|it| *it = format!("{place}: `{name}` differs from {source} {it}"));
        let [found, wanted] = [found.len(), wanted.len()].map(|it| it / each);
        if found != wanted {
            let more = if found > wanted && check.expected.is_some() && self.take.is_none() {
                " or more"
            } else {
                ""
            };
            lines.push(format!("{place}: `{name}` gave {found} items{more}, and {source} has {wanted}"));
        }
        lines
    }
}

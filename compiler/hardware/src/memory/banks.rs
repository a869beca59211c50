//! Splits an array into memories with ports of their own, as `numbanks` and `xcl_array_partition` ask.

use gatecl_ir::{Banks, Remark};
use gatecl_netlist::Op;

use crate::bits::{alignment_of, index_bits};
use crate::graph::{Access, Action, Graph, Id};
use crate::objects::{Object, Storage};

/// An access whose bank is not known is built once for each. An array that would then have more
/// than this many stays whole.
const MOST_ROUTES: u64 = 512;

/// An access goes to `bank` if `taken` holds.
pub struct Route {
    pub bank: u32,
    pub taken: Id,
}

/// For each object, the banks that it gets.
pub fn granted(graph: &Graph, objects: &[Object]) -> Vec<Option<Banks>> {
    let grant = |(id, object): (usize, &Object)| {
        let Banks { count, stride } =
            object.banks.filter(|_| matches!(object.storage, Storage::Local | Storage::Private))?;
        let banks = Banks { count: count.min(object.size.div_ceil(stride)), stride };
        let accesses = || graph.accesses.iter().filter(move |it| it.object == id);
        let routes = |access: &Access| {
            let each = if fixed_bank(banks, access).is_some() { 1 } else { banks.count };
            u64::from(each) * u64::from(access.bytes.div_ceil(stride))
        };
        let is_torn =
            |it: &Access| matches!(it.action, Action::Atomic(_)) && alignment_of(stride, it.bytes) < it.bytes;
        (banks.count > 1 && accesses().map(routes).sum::<u64>() <= MOST_ROUTES && !accesses().any(is_torn))
            .then_some(banks)
    };
    objects.iter().enumerate().map(grant).collect()
}

/// The bank of the access's first byte, if it is always the same.
fn fixed_bank(Banks { count, stride }: Banks, access: &Access) -> Option<u32> {
    let in_round = access.residue.remainder(u64::from(count) * u64::from(stride))?;
    Some((in_round / u64::from(stride)) as u32)
}

/// The banks that the access can be in, and its offset within its bank.
pub fn routes(graph: &mut Graph, banks: Banks, object: &Object, access: &Access) -> (Vec<Route>, Id) {
    let short = graph.slice(access.offset, 0, index_bits(object.size));
    let offset = graph.resize(short, 32);
    let mut divided = |whole: Id, by: u32| {
        [Op::Div { signed: false }, Op::Rem { signed: false }]
            .map(|op| graph.with_constant(op, whole, by.into()))
    };
    let [stripe, in_stripe] = divided(offset, banks.stride);
    let [row, bank] = divided(stripe, banks.count);
    let row_start = graph.with_constant(Op::Mul { signed: false }, row, banks.stride.into());
    let fixed = fixed_bank(banks, access);
    graph.remarks.insert(fixed.map_or(Remark::RoutedBank, |_| Remark::FixedBank));
    let routes = match fixed {
        Some(bank) => vec![Route { bank, taken: graph.constant(1, 1) }],
        None => {
            let route = |number: u32| {
                let wanted = graph.like(bank, number.into());
                Route { bank: number, taken: graph.compare(Op::Eq, bank, wanted) }
            };
            (0..banks.count).map(route).collect()
        }
    };
    (routes, graph.binary(Op::Add, row_start, in_stripe))
}

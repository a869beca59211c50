//! Shift registers: private arrays that loops move along, and that are otherwise used only at fixed places.
//!
//! Those places become values, and each long run between two of them a ring in memory. A shift then
//! costs a read and a write for each run, however long the array is, and its loop is never unrolled.

mod layout;
mod moves;
mod rewrite;

use gatecl_ir::{BlockId, Cfg, Kernel, Op, Rings, Space, Value};
use rustc_hash::FxHashMap;

use self::layout::Layout;
use self::moves::Move;
pub use self::moves::only_moves;

/// A variable, and an offset in it.
type Place = (u32, u32);

/// What is known of a kernel's private arrays before any loop is run.
struct Arrays<'a> {
    kernel: &'a Kernel,
    rings: Rings,
    /// The addresses that are constant.
    places: FxHashMap<Value, Place>,
    /// For each array, the bytes of a *cell*: the narrowest element that anything accesses.
    cell_bytes: FxHashMap<u32, u32>,
}

/// The arrays that can be rewritten, and the loops that then go.
#[derive(Default)]
pub struct Shifts {
    moves: Vec<Move>,
    layout: Layout,
    places: FxHashMap<Value, Place>,
    cell_bytes: FxHashMap<u32, u32>,
}

impl Shifts {
    pub fn find(kernel: &Kernel, rings: Rings) -> Shifts {
        let cfg = Cfg::new(kernel);
        let mut arrays = Arrays::new(kernel, &cfg, rings);
        let mut moves = moves::find(&arrays, &cfg);
        // An array that must stay keeps its loops, and so the other arrays in them.
        loop {
            let before = arrays.cell_bytes.len();
            moves.retain(|it| it.arrays.iter().all(|array| arrays.cell_bytes.contains_key(array)));
            let laid_out = Layout::new(&arrays, &moves);
            arrays.cell_bytes.retain(|array, _| !laid_out.unfit.contains(array));
            if arrays.cell_bytes.len() == before {
                return Shifts {
                    moves,
                    layout: laid_out,
                    places: arrays.places,
                    cell_bytes: arrays.cell_bytes,
                };
            }
        }
    }

    pub fn replaces(&self, block: BlockId) -> bool {
        self.moves.iter().any(|it| it.blocks.contains(&block))
    }
}

impl<'a> Arrays<'a> {
    fn new(kernel: &'a Kernel, cfg: &Cfg, rings: Rings) -> Self {
        let mut this =
            Arrays { kernel, rings, places: FxHashMap::default(), cell_bytes: FxHashMap::default() };
        for value in kernel.values_in_order(cfg) {
            let place = match kernel[value].op {
                Op::Variable(index) if kernel.variables[index as usize].space == Space::Private => {
                    Some((index, 0))
                }
                Op::Offset(base, bytes) => {
                    (this.places.get(&base).zip(kernel.constant(bytes))).and_then(|(&(array, at), bytes)| {
                        Some((array, at.checked_add_signed((bytes as i64).try_into().ok()?)?))
                    })
                }
                _ => None,
            };
            this.places.extend(place.map(|place| (value, place)));
            if let Some((address, bytes, _)) = elements(kernel, value)
                && let Some(array) = array_of(kernel, address)
            {
                let narrowest = this.cell_bytes.entry(array).or_insert(bytes);
                *narrowest = bytes.min(*narrowest);
            }
        }
        this
    }

    /// The cells that a load or a store at `place` covers, unless it is astray.
    fn cells(&self, access: Value, (array, start): Place) -> Option<Vec<Place>> {
        let ((_, bytes, count), cell) = (elements(self.kernel, access)?, *self.cell_bytes.get(&array)?);
        let end = start
            .checked_add(bytes * count)
            .filter(|&end| end <= self.kernel.variables[array as usize].size)?;
        (start % cell == 0 && bytes % cell == 0)
            .then(|| (start..end).step_by(cell as usize).map(|at| (array, at)).collect())
    }
}

/// The address of a plain load or store, the bytes of its elements, and their number.
fn elements(kernel: &Kernel, value: Value) -> Option<(Value, u32, u32)> {
    match kernel[value].op {
        Op::Load { address, count, access } if !access.volatile => {
            Some((address, kernel[value].ty.bytes(), count))
        }
        Op::Store { address, ref values, access } if !access.volatile => {
            Some((address, kernel[values[0]].ty.bytes(), values.len() as u32))
        }
        _ => None,
    }
}

/// The private variable that an address is an offset into.
fn array_of(kernel: &Kernel, mut address: Value) -> Option<u32> {
    while let Op::Offset(base, _) = kernel[address].op {
        address = base;
    }
    match kernel[address].op {
        Op::Variable(index) if kernel.variables[index as usize].space == Space::Private => Some(index),
        _ => None,
    }
}

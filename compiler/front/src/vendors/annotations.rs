//! Reads back from LLVM's module what the translated attributes said.

use std::cmp::Reverse;

use gatecl_ir::Banks;
use gatecl_llvm::{Context, Layout, Module, Ty, TypeKind, Val, ValueKind};

const MARKER: &str = "__gatecl_annotation";
/// In an array's name, before the count and the stride of each way that it is split. Names outlast inlining, and metadata does not.
const BANKS_MARK: &str = ".banks_";

pub struct Annotation {
    /// A function, a global or an allocation.
    pub target: Val,
    pub name: String,
    pub numbers: Vec<u64>,
    /// Its first argument, if that is a string.
    pub text: Option<String>,
    pub place: (String, u32),
}

pub struct Annotations(Vec<Annotation>);

/// The fields are those of an entry in the table of globals, and the arguments of the call for a variable.
fn read(field: impl Fn(u32) -> Option<Val>) -> Option<Annotation> {
    let uncast = |value: Val| {
        if value.kind() == ValueKind::LLVMConstantExprValueKind { value.operand(0) } else { value }
    };
    let contents = |index| uncast(field(index)?).as_global()?.initializer();
    let numbers = (0..).map_while(|index| contents(4)?.member(index)?.as_number()).collect();
    let place = (contents(2)?.c_string(), field(3)?.as_number()? as u32);
    let text = contents(4).and_then(|it| Some(uncast(it.member(0)?).as_global()?.initializer()?.c_string()));
    Some(Annotation { target: uncast(field(0)?), name: contents(1)?.c_string(), numbers, text, place })
}

/// For SPIR, Clang passes a private variable's annotation with a pointer of the wrong address space,
/// which LLVM lets pass only for a function that is not its own. Takes text, and gives bitcode.
pub fn mend_annotations(text: &[u8]) -> Result<Vec<u8>, gatecl_llvm::Error> {
    let text = String::from_utf8_lossy(text).replace("@llvm.var.annotation", &format!("@{MARKER}"));
    Ok(Context::default().assemble(text)?.bitcode())
}

impl Annotations {
    /// Removes them from the module, whose arrays get their banks.
    pub fn take(module: &Module) -> Annotations {
        let mut all = Vec::new();
        if let Some(table) = module.global("llvm.global.annotations") {
            let entries = (0..).map_while(|index| table.initializer()?.member(index));
            all.extend(entries.filter_map(|entry| read(|index| entry.member(index))));
            table.delete_global();
        }
        for marker in module.functions().into_iter().filter(|it| it.name().starts_with(MARKER)) {
            for call in marker.users().filter_map(Val::as_call).collect::<Vec<_>>() {
                all.extend(read(|index| call.args().get(index as usize).copied()));
                call.erase();
            }
        }
        let all = Annotations(all);
        for target in all.0.iter().map(|it| it.target).filter(|it| !it.name().contains(BANKS_MARK)) {
            let banks = all.banks(target, module.layout()).unwrap_or_default();
            let numbers: String =
                banks.iter().map(|Banks { count, stride }| format!("{count}_{stride}_")).collect();
            if !banks.is_empty() {
                target.rename(&format!("{}{BANKS_MARK}{numbers}", target.name()));
            }
        }
        all
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Annotation> {
        self.0.iter().filter(move |it| it.name == name)
    }

    /// The arguments of the first of these attributes that `target` has.
    pub fn on(&self, target: Val, names: &[&str]) -> Option<&[u64]> {
        self.0
            .iter()
            .find(|it| it.target == target && names.contains(&&it.name[..]))
            .map(|it| &it.numbers[..])
    }

    fn banks(&self, array: Val, layout: Layout) -> Option<Vec<Banks>> {
        let whole = match array.as_inst() {
            Some(inst) => inst.allocated_type(),
            None => array.as_global()?.value_type(),
        };
        let is_array = |ty: &Ty| ty.kind() == TypeKind::LLVMArrayTypeKind;
        let rows: Vec<Ty> =
            std::iter::successors(Some(whole).filter(is_array), |it| Some(it.member(0)).filter(is_array))
                .collect();
        // Its length, and the bytes of one step along it. Dimension 0 is all of them in a row.
        let dimension = |number: u64| {
            let row = if number == 0 { rows.last()? } else { rows.get(number as usize - 1)? };
            let step = layout.size(row.member(0)).max(1);
            Some((layout.size(if number == 0 { whole } else { *row }) / step, step))
        };
        let along = |number: Option<&u64>| dimension(number.copied().unwrap_or(1));
        let asked = |annotation: &Annotation| {
            let (name, numbers) = (&annotation.name[..], &annotation.numbers);
            match name
                .strip_prefix("xcl_array_partition")
                .or(name.strip_prefix("xcl_array_reshape"))
                .unwrap_or(name)
            {
                " cyclic" => Some((*numbers.first()?, along(numbers.get(1))?.1)),
                " block" => {
                    let (count, (length, step)) = ((*numbers.first()?).max(1), along(numbers.get(1))?);
                    Some((count, length.div_ceil(count) * step))
                }
                " complete" | "" => along(numbers.last()),
                "register" => dimension(0),
                "numbanks" | "bankwidth" => {
                    let (length, step) = dimension(rows.len() as u64)?;
                    match ["numbanks", "bankwidth"].map(|name| self.on(array, &[name])?.first().copied()) {
                        [Some(count), width] => Some((count, width.unwrap_or(step))),
                        [None, width] => Some(((length * step).checked_div(width?)?, width?)),
                    }
                }
                _ => None,
            }
        };
        let all = self.0.iter().filter(|it| it.target == array).filter_map(asked);
        let mut all: Vec<(u64, u64)> = all.filter(|&(count, stride)| count > 1 && stride > 0).collect();
        all.sort_by_key(|&(count, stride)| (stride, Reverse(count)));
        // Each must take whole rounds of the one inside it in turn.
        all.dedup_by(|outer, inner| !outer.1.is_multiple_of(inner.0.saturating_mul(inner.1)));
        all.into_iter()
            .map(|(count, stride)| {
                Some(Banks { count: count.try_into().ok()?, stride: stride.try_into().ok()? })
            })
            .collect()
    }
}

/// Splits a variable's symbol into what it was, and the banks that [`Annotations::take`] gave it.
pub fn banks_of(symbol: &str) -> (&str, Vec<Banks>) {
    let Some((plain, numbers)) = symbol.split_once(BANKS_MARK) else { return (symbol, Vec::new()) };
    // LLVM puts a number after a name that is taken.
    let numbers = numbers.rsplit_once('_').map_or("", |it| it.0);
    let mut numbers = numbers.split('_').map_while(|number| number.parse().ok().filter(|&it| it > 0));
    (plain, std::iter::from_fn(|| Some(Banks { count: numbers.next()?, stride: numbers.next()? })).collect())
}

//! A program's module: its data, and for each kernel the entry point and the functions behind it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::mem::offset_of;

use gatecl_bitstreams::{CpuKernel, CpuTarget, CpuTile};
use gatecl_ir::{Location, ParamKind, Space, Type};

use super::Forms;
use super::group::{self, Arguments, tile_field};
use crate::analysis::{Analysis, Lanes};
use crate::debug::DebugInfo;
use crate::plan::{Plan, Variant};
use crate::shape::Shape;
use crate::text::{Cell, Reg, Text, Ty, commas};

/// What a function is for, and so how hard LLVM works on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The entry point, or what runs the few work-items that fill no vector.
    Glue,
    Vector,
    /// All of a kernel that runs one work-item at a time.
    Scalar,
}

#[derive(Default)]
pub struct Module {
    text: String,
    globals: u32,
    entries: Vec<String>,
    pub functions: Vec<(String, Role)>,
}

/// With the kernel's variable for each of the source's.
type Debugging<'a> = (&'a DebugInfo<'a>, &'a BTreeMap<u32, u32>);

/// One kernel on its way to code.
pub struct Unit<'a> {
    pub(super) analysis: &'a Analysis,
    pub(super) plan: &'a Plan,
    pub(super) target: &'a CpuTarget,
    pub(super) first_global: u32,
    debug: Option<Debugging<'a>>,
}

impl Module {
    pub fn add(
        &mut self,
        analysis: &Analysis,
        plan: &Plan,
        target: &CpuTarget,
        debug: Option<Debugging>,
    ) -> CpuKernel {
        let unit = Unit { analysis, plan, target, first_global: self.globals, debug };
        for variable in &analysis.whole.variables {
            if variable.space == Space::Constant {
                let bytes: String = variable.contents.iter().map(|byte| format!("\\{byte:02x}")).collect();
                let (name, size, align) =
                    (Reg::global(self.globals), variable.contents.len(), variable.align.max(1));
                self.line(format_args!(
                    "{name:#} = private constant [{size} x i8] c\"{bytes}\", align {align}"
                ));
            }
            self.globals += 1;
        }
        // A name with a dot cannot be that of an import.
        let name = |part: &str| format!("{}.{part}", analysis.whole.name.replace(['"', '\\'], "_"));
        let scalar_view = plan.variants.iter().any(|it| it.width == 1).then(|| analysis.view(Lanes::One));
        let (mut calls, mut vector_bytes, mut item_bytes) = (Vec::new(), 0, 0);
        for &variant @ Variant { width, fewest } in &plan.variants {
            let (view, role) = match width {
                1 => (&scalar_view, if plan.variants.len() == 1 { Role::Scalar } else { Role::Glue }),
                _ => (&plan.view, Role::Vector),
            };
            let name = name(&format!("{}{width}", if variant.is_masked() { "upto" } else { "by" }));
            let group::Function { text, pieces, context_bytes: bytes } =
                group::function(&unit, view.as_ref().expect("each width has a view"), variant, &name);
            self.text += &text;
            (vector_bytes, item_bytes) =
                (bytes.max(vector_bytes), bytes.div_ceil(fewest.into()).max(item_bytes));
            self.functions.extend(pieces.into_iter().chain([name.clone()]).map(|name| (name, role)));
            calls.push((variant, name));
        }
        let (text, local_bytes) = unit.entry_point(&name("entry"), &calls);
        self.text += &text;
        self.functions.push((name("entry"), Role::Glue));
        self.entries.push(format!("ptr @\"{}\"", name("entry")));
        CpuKernel {
            entry: self.entries.len() as u32 - 1,
            whole_groups: analysis.needs_whole_groups(),
            lanes: plan.variants[0].width,
            axis: plan.axis.into(),
            rows_share_data: plan.rows_share_data,
            flushes_denormals: false,
            scratch_bytes: local_bytes + if analysis.has_barriers() { 0 } else { vector_bytes },
            scratch_item_bytes: if analysis.has_barriers() { item_bytes } else { 0 },
        }
    }

    pub fn finish(&mut self, target: &CpuTarget) -> String {
        let (count, entries) = (self.entries.len(), commas(&self.entries));
        let section = gatecl_loader::ENTRY_SECTION;
        self.line(format_args!("@entries = constant [{count} x ptr] [{entries}], section \"{section}\""));
        let (model, bits) = (&target.model, target.vector_bytes() * 8);
        self.line(format_args!(
            "attributes #0 = {{ nounwind \"tune-cpu\"=\"{model}\" \"prefer-vector-width\"=\"{bits}\" \
             \"probe-stack\"=\"inline-asm\" }}"
        ));
        std::mem::take(&mut self.text)
    }

    fn line(&mut self, text: std::fmt::Arguments) {
        writeln!(self.text, "{text}").expect("a string takes any text");
    }
}

impl Unit<'_> {
    /// Without mask registers, LLVM packs and unpacks a vector of booleans wherever it crosses
    /// between blocks, so a mask is then as wide as the usual lane.
    pub(super) fn vector_type(&self, ty: Type, width: u32) -> Ty {
        let is_wide_mask = ty == Type::BOOL && width > 1 && !self.target.has("avx512f");
        Ty::scalar(if is_wide_mask { Type::Int(32) } else { ty }).times(width)
    }

    pub(super) fn form_types(&self, ty: Type, shape: Shape, width: u32) -> Forms<Ty> {
        Forms {
            first: shape.has_first().then_some(Ty::scalar(ty)),
            vector: shape.exact_stride(ty).is_none().then(|| self.vector_type(ty, width)),
        }
    }

    /// Whether a debugger is to find its variables, which a function that is cut into pieces would hide.
    pub(super) fn is_for_debugger(&self) -> bool {
        self.debug.is_some_and(|(_, described)| !described.is_empty())
    }

    /// Returns what the function's head says to a debugger.
    pub(super) fn enter_function(&self, out: &mut Text) -> String {
        let head = self.debug.map(|(debug, _)| debug.function(&self.analysis.whole));
        self.annotate(out, Location::default());
        head.unwrap_or_default()
    }

    /// For each variable that a debugger can show, its index and where the debugger finds its address.
    pub(super) fn declare_variables(&self, out: &mut Text) -> Vec<(u32, Cell)> {
        let Some((debug, described)) = self.debug else { return Vec::new() };
        let declare = |(&index, description): (&u32, String)| {
            let cell = out.cell(Ty::PTR);
            out.declare(cell, &description);
            (index, cell)
        };
        described.values().zip(debug.variables(described.keys().copied())).map(declare).collect()
    }

    pub(super) fn annotate(&self, out: &mut Text, at: Location) {
        if let Some((debug, _)) = self.debug {
            out.annotation = debug.place(at);
        }
    }

    fn local_variables(&self) -> impl Iterator<Item = (u32, &gatecl_ir::Variable)> {
        (0..).zip(&self.analysis.whole.variables).filter(|(_, variable)| variable.space == Space::Local)
    }

    /// In the order in which `entry_point` passes them.
    pub(super) fn declare_arguments(&self, out: &mut Text) -> (Arguments, Vec<String>) {
        let mut declared = Vec::new();
        let mut declare = |ty: Ty, attributes: &str| {
            let argument = out.fresh(ty);
            declared.push(format!("{ty} {attributes} {argument:#}"));
            argument
        };
        let tile =
            declare(Ty::PTR, &format!("noalias readonly align 8 dereferenceable({})", size_of::<CpuTile>()));
        let (contexts, from, to) = (declare(Ty::PTR, "noalias"), declare(Ty::I64, ""), declare(Ty::I64, ""));
        let params = self.analysis.whole.params.iter().map(|param| match param.kind {
            ParamKind::Scalar(ty) => declare(Ty::scalar(ty), ""),
            // `restrict` speaks of one work-item, and another may write the same buffer before a barrier.
            ParamKind::Buffer { restrict, space }
                if space == Space::Global && (!restrict || self.analysis.has_barriers()) =>
            {
                declare(Ty::PTR, "")
            }
            _ => declare(Ty::PTR, "noalias"),
        });
        let params = params.collect();
        let locals = self.local_variables().map(|(index, _)| (index, declare(Ty::PTR, "noalias"))).collect();
        (Arguments { tile, contexts, from, to, params, locals }, declared)
    }

    /// Returns the function, and where in the scratch memory the `local` variables end.
    fn entry_point(&self, name: &str, calls: &[(Variant, String)]) -> (String, u64) {
        let mut out = Text::default();
        let [tile, arguments, scratch] = [Ty::PTR; 3].map(|ty| out.fresh(ty));
        let mut rest = Vec::new();
        for (index, param) in (0u32..).zip(&self.analysis.whole.params) {
            let address = out.advance(arguments, 8 * index);
            rest.push(match param.kind {
                ParamKind::Scalar(ty) => {
                    let value = out.load(Ty::PTR, address);
                    out.load(Ty::scalar(ty), value)
                }
                ParamKind::Local => {
                    let offset = out.load(Ty::I64, address);
                    out.offset(scratch, offset)
                }
                _ => out.load(Ty::PTR, address),
            });
        }
        let mut local_bytes = CpuKernel::PADDING;
        for (_, variable) in self.local_variables() {
            rest.push(out.advance(scratch, local_bytes));
            local_bytes += u64::from(variable.size).next_multiple_of(CpuKernel::PADDING) + CpuKernel::PADDING;
        }
        let contexts = out.advance(scratch, local_bytes);
        let size = tile_field(&mut out, tile, offset_of!(CpuTile, size), self.plan.axis);
        let mut from = Ty::I64.constant(0);
        for (variant, callee) in calls {
            let mut to = out.with("and", size, -i64::from(variant.width));
            if variant.is_masked() {
                let least = out.with("add", from, variant.fewest);
                let are_enough = out.compare("icmp ule", least, size);
                to = out.select(are_enough, size, from);
            } else if self.analysis.has_barriers() {
                // One function runs the whole group: the widest that leaves nothing over.
                let fits = out.compare("icmp eq", to, size);
                to = out.select(fits, size, from);
            }
            let (any, after) = (out.compare("icmp ult", from, to), out.label());
            out.require(any, after);
            let passed = commas([tile, contexts, from, to].iter().chain(&rest));
            out.statement(format_args!("call void @\"{callee}\"({passed})"));
            out.fall_into(after);
            from = to;
        }
        out.statement(format_args!("ret void"));
        (
            out.finish(&format!("define hidden void @\"{name}\"({tile}, {arguments}, {scratch}) #0")),
            local_bytes,
        )
    }
}

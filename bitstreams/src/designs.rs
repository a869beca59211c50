//! A program whose kernels do not fit one board together: a binary that holds a binary for each design.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Binary, Kernel, Key, Manifest, ManifestError, Section};

/// Each of the designs' kernels, as the manifest of the whole lists it.
fn entries<'a>(designs: impl Iterator<Item = &'a Binary>) -> HashMap<&'a str, Kernel> {
    let kernels =
        designs.enumerate().flat_map(|(index, it)| it.manifest().kernels.iter().map(move |it| (index, it)));
    kernels.map(|(index, it)| (&*it.name, Kernel { design: Some(index), ..it.clone() })).collect()
}

impl Binary {
    /// `manifest` gives the order of the kernels, and `sections` are about the whole.
    pub fn of_designs(
        mut manifest: Manifest,
        designs: &[Binary],
        sections: impl IntoIterator<Item = (Section, Vec<u8>)>,
    ) -> Result<Binary, ManifestError> {
        let mut entries = entries(designs.iter());
        for kernel in &mut manifest.kernels {
            entries.remove(&*kernel.name).into_iter().for_each(|entry| *kernel = entry);
        }
        let all = designs.iter().flat_map(Binary::bytes).copied().collect();
        Binary::new(manifest, sections.into_iter().chain([(Section::Designs, all)]))
    }
}

/// The whole and its designs say the same of each kernel. No design has designs or channels.
pub(crate) fn check(whole: &Manifest, designs: &[Arc<Binary>]) -> Result<(), ManifestError> {
    let entries = entries(designs.iter().map(|it| &**it));
    for (index, kernel) in whole.kernels.iter().enumerate() {
        if (kernel.design.is_some() || !designs.is_empty()) && entries.get(&*kernel.name) != Some(kernel) {
            let cause =
                format!("the binary holds no design with the kernel `{}` as it is listed here", kernel.name);
            return Err(Key::new("kernel").at(index).at("design").error(cause));
        }
    }
    let is_plain = |design: &Arc<Binary>| {
        let Manifest { board, stage, autorun, channels, printf, kernels, .. } = design.manifest();
        (board, stage, printf) == (&whole.board, &whole.stage, &whole.printf)
            && (autorun.is_empty() && channels.is_empty() && design.section(Section::Designs).is_none())
            && kernels.iter().all(|it| it.design.is_none())
    };
    match designs.iter().position(|it| !is_plain(it)) {
        Some(index) => Err(Key::new("kernel").error(format!("design {index} is not a part of this program"))),
        None => Ok(()),
    }
}

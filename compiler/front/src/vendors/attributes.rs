//! The vendors' attributes that gatecl honours or refuses. Clang warns that it ignores all others.

use super::integers;
use super::loops::{leads_to_loop, opens_attributes};
use super::tokens::Text;

/// Each becomes an annotation, which Clang hands on with its arguments evaluated. For SPIR it writes
/// a malformed table if only some have arguments, so all get one.
const KNOWN: [&str; 16] = [
    "autorun",
    "bankwidth",
    "depth",
    "io",
    "max_global_work_dim",
    "max_work_group_size",
    "num_compute_units",
    "num_simd_work_items",
    "numbanks",
    "register",
    "task",
    "xcl_array_partition",
    "xcl_array_reshape",
    "xcl_dataflow",
    "xcl_max_work_group_size",
    "xcl_reqd_pipe_depth",
];
/// A first argument that is a keyword, and so joins the annotation's name.
const PARTITIONS: [&str; 3] = ["block", "complete", "cyclic"];

/// Gives the names of those that it found.
pub fn translate<'a>(text: &mut Text<'a>) -> Vec<&'a str> {
    let (mut found, mut end) = (Vec::new(), 0);
    let keeps_labels = text.mentions(&["goto"]);
    for start in text.indices() {
        if start < end || !opens_attributes(text, start) {
            continue;
        }
        end = start + 2;
        while end == start + 2 || text.word(end) == "," {
            let (at, name) = (end + 1, text.word(end + 1));
            end = text.find_outside_brackets(at, &[","]);
            match text.word(at + 2) {
                _ if name == integers::ATTRIBUTE => integers::translate(text, start, at, end),
                // This one of Clang's changes no pass, and ends up among the loop's properties.
                _ if name == "xcl_pipeline_loop" && !keeps_labels && leads_to_loop(text, start) => {
                    text.replace(at..end, "code_align(1)")
                }
                // Their arguments, such as `type="intra"`, are not always C.
                _ if !KNOWN.contains(&name) && name.starts_with("xcl_") => text.replace(at..end, name),
                _ if !KNOWN.contains(&name) => continue,
                _ if end <= at + 3 => text.replace(at..end, format!("annotate(\"{name}\",1)")),
                kind if name.starts_with("xcl_array") && PARTITIONS.contains(&kind) => {
                    let dimension = if end == at + 4 { ",1" } else { "" };
                    text.replace(at..at + 3, format!("annotate(\"{name} {kind}\"{dimension}"));
                }
                _ => text.replace(at..at + 2, format!("annotate(\"{name}\",")),
            }
            found.push(name);
        }
    }
    found
}

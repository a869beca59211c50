//! The C driver: `driver.h`, which all designs share, and then this design's tables and functions.

use std::fmt::Write;

use super::description::{Argument, Description, Entry, Kind};

const COMMON: &str = include_str!("driver.h");

pub fn text(design: &Description) -> String {
    let Description { name, register_bytes, .. } = design;
    let [hash_offset, hash] = design.hash.unwrap_or_default();
    let tables: String = design.kernels.iter().chain(&design.autorun).map(|it| table(name, it)).collect();
    let autorun: String =
        design.autorun.iter().map(|it| format!("&{name}_{}_kernel, ", it.identifier)).collect();
    let functions: String = design.kernels.iter().map(|it| functions(design, it)).collect();
    format!(
        "/* Drives {name}. Written by gatecl. */
{COMMON}
#ifndef GATECL_DESIGN_{name}
#define GATECL_DESIGN_{name}
{tables}
static const gatecl_kernel *const {name}_autorun[] = {{{autorun}NULL}};

/* `registers` is where the control port is mapped. */
static inline int {name}_init(gatecl_ip *ip, volatile void *registers) {{
    return gatecl_init(ip, registers, {name}_autorun, {hash_offset:#x}, {hash:#x}u);
}}

#ifdef GATECL_UIO
/* `device` is as in \"/dev/uio0\", and `map` is the number of the control port's. */
static inline int {name}_open(gatecl_ip *ip, const char *device, int map) {{
    return gatecl_open(ip, device, map, {register_bytes:#x}, {name}_autorun, {hash_offset:#x}, {hash:#x}u);
}}
#endif
{functions}
#endif
"
    )
}

fn list(numbers: &[u32]) -> String {
    format!("{{{}}}", Vec::from_iter(numbers.iter().map(|it| format!("{it:#x}"))).join(", "))
}

/// A question mark could start a trigraph.
fn literal(text: &str) -> String {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"\"\\?".contains(&byte);
    let spell =
        |byte: u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("\\{byte:03o}") };
    format!("\"{}\"", String::from_iter(text.bytes().map(spell)))
}

fn table(design: &str, kernel: &Entry) -> String {
    let Entry { identifier, base, work_dim, fault, stop, cycles, contended, largest_group, row, .. } = kernel;
    let faults: String = kernel.faults.iter().map(|it| format!("    {},\n", literal(it))).collect();
    let (range, required) =
        (kernel.range.map(|it| list(&it)).join(", "), list(&kernel.required_group.unwrap_or_default()));
    let is_chained = u8::from(kernel.is_chained);
    format!(
        "
static const char *const {design}_{identifier}_faults[] = {{
{faults}    NULL}};
static const gatecl_kernel {design}_{identifier}_kernel = {{
    {base:#x}, {{{range}}},
    {work_dim:#x}, {fault:#x}, {stop:#x}, {cycles:#x}, {contended:#x}, {required}, {largest_group}, {row}, {is_chained}, {design}_{identifier}_faults}};
"
    )
}

fn functions(design: &Description, kernel: &Entry) -> String {
    let name = format!("{}_{}", design.name, kernel.identifier);
    let [mut parameters, mut passed, mut buffers, mut checks, mut writes] = [const { String::new() }; 5];
    for Argument { identifier, offset, kind, .. } in &kernel.args {
        let arg = format!("arg_{identifier}");
        let ty = match *kind {
            Kind::Buffer { size_offset, overlap_offset, least_bytes } => {
                _ = writeln!(
                    buffers,
                    "        {{{arg}, {offset:#x}, {size_offset:#x}, {overlap_offset:#x}, {least_bytes}}},"
                );
                "gatecl_buffer ".into()
            }
            Kind::Local { most_bytes } => {
                if most_bytes < u32::MAX {
                    _ = writeln!(checks, "    if ({arg} > {most_bytes}u) return GATECL_BAD_ARGUMENT;");
                }
                _ = writeln!(writes, "    gatecl_write(ip, kernel, {offset:#x}, {arg});");
                "uint32_t /* bytes */ ".into()
            }
            Kind::Value { bytes, c_type, .. } => {
                let address = if c_type.is_some() { "&" } else { "" };
                _ = writeln!(
                    writes,
                    "    gatecl_set_value(ip, kernel, {offset:#x}, {address}{arg}, {bytes});"
                );
                c_type.map_or(format!("const void * /* {bytes} bytes */ "), |it| format!("{it} "))
            }
        };
        _ = write!(parameters, ",\n    {ty}{arg}");
        _ = write!(passed, ", {arg}");
    }
    if !buffers.is_empty() {
        buffers = format!("    const gatecl_binding buffers[] = {{\n{buffers}    }};\n");
        let count = "sizeof buffers / sizeof *buffers";
        _ = writeln!(
            checks,
            "    if (!gatecl_set_buffers(ip, kernel, buffers, {count}, {})) return GATECL_BAD_ARGUMENT;",
            design.alignment
        );
    }
    format!(
        "
static inline int {name}_start(const gatecl_ip *ip, gatecl_range range{parameters}) {{
    const gatecl_kernel *kernel = &{name}_kernel;
{buffers}    if (gatecl_read(ip, kernel, GATECL_CONTROL) & GATECL_START) return GATECL_BUSY;
    if (!gatecl_set_range(ip, kernel, range)) return GATECL_BAD_RANGE;
{checks}{writes}    return gatecl_start(ip, kernel);
}}

static inline int {name}_run(const gatecl_ip *ip, gatecl_range range{parameters}) {{
    int status = {name}_start(ip, range{passed});
    return status ? status : gatecl_wait(ip, &{name}_kernel);
}}
"
    )
}

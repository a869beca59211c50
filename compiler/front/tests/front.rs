//! The shape of the IR that the front end gives, which results alone do not show.

use gatecl_front::lower_source;
use gatecl_ir::{Cfg, Kernel, Op, ParamKind, Program, Space};

fn lower(source: &str, options: &str) -> Kernel {
    let mut program = lower_source(source, options, gatecl_hardware::explore::SIZES).unwrap().program;
    assert_eq!(program.to_string().parse::<Program>().unwrap().to_string(), program.to_string());
    program.kernels.remove(0)
}

fn loop_lines(kernel: &Kernel) -> Vec<u32> {
    Cfg::new(kernel).loops.iter().map(|it| kernel[it.latch].at.line).collect()
}

#[test]
fn short_loops_are_unrolled_only_to_make_registers() {
    let source = "kernel void k(global int *p) {
        int a[4][4];
        for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++) a[i][j] = p[4 * i + j];
        for (int round = 0; round < 8; round++) a[1][2] = a[1][2] * a[3][0] + 1;
        for (int i = 0; i < 4; i++) p[i] = a[i][INDEX];
    }";
    let registers = lower(source, "-DINDEX=2");
    assert_eq!((loop_lines(&registers), registers.variables.len()), (vec![4], 0));
    let memory = lower(source, "-DINDEX=p[20]");
    assert_eq!((loop_lines(&memory), memory.variables[0].space), (vec![3, 3, 4, 5], Space::Private));
}

#[test]
fn pragmas_are_honoured() {
    let kernel = lower(
        "kernel void k(global int *p, int n) {
            #pragma unroll
            for (int i = 0; i < 100; i++) p[2 * i] = n;
            #pragma ivdep
            for (int i = 0; i < n; i++) p[p[i]] = i;
        }",
        "",
    );
    assert_eq!(loop_lines(&kernel), [5]);
    assert_eq!(kernel[Cfg::new(&kernel).loops[0].latch].promises[0].accesses.len(), 2);
}

#[test]
fn an_endless_loop_stays() {
    let kernel = lower("kernel void k(global int *p, uint n) { for (uint i = n; i >= 0; i--); *p = 1; }", "");
    assert!(Cfg::new(&kernel).loops[0].exits.is_empty());
}

#[test]
fn attributes_reach_the_kernel() {
    let source =
        "__attribute__((num_simd_work_items(2 + 2), num_compute_units(2), max_work_group_size(16, 4, 1)))
        kernel void k(global int *restrict p) {}";
    let kernel = lower(source, "");
    assert_eq!((kernel.attributes.lanes, kernel.attributes.max_group_size), (Some(8), Some(64)));
    assert_eq!(kernel.params[0].kind, ParamKind::Buffer { space: Space::Global, restrict: true });
    assert_eq!(lower(source, "-gatecl-lanes=2").attributes.lanes, Some(2));
}

#[test]
fn a_struct_argument_that_is_only_read_is_not_copied() {
    let kernel =
        lower("typedef struct { int a[99]; } S; kernel void k(global int *p, S s) { *p = s.a[*p]; }", "");
    assert!(kernel.variables.is_empty());
}

#[test]
fn common_float_functions_need_no_table_and_no_division() {
    let kernel =
        lower("kernel void k(global float *p) { *p = exp(*p) + log(*p) + pow(*p, p[1]) + sin(*p); }", "");
    assert!(kernel.variables.is_empty() && loop_lines(&kernel).is_empty());
    assert!(!kernel.insts.iter().any(|inst| matches!(inst.op, Op::Binary(gatecl_ir::Binary::FDiv, ..))));
}

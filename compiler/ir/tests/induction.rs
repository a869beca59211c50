//! Strides, trip counts and residues of small loops in the text form.

use gatecl_ir::{Cfg, Inductions, Kernel, LoopId, Program, Residue, Value, Wrapping};

/// `v10` counts from `v3` by `step`, and the loop goes on while `condition` holds. `body` defines `v20`.
fn counting(step: &str, condition: &str, body: &str) -> Kernel {
    let text = format!(
        "kernel k
        param a global
        param n i32
        param first i32
        v0 global = param 0
        v1 i32 = param 1
        v2 i32 = const 0x3
        v3 i32 = param 2
        v4 i64 = const 0x20
        v5 i64 = const 0x1e
        v6 i32 = const 0x1
        b0:
        jump b1
        b1:
        v10 i32 = phi b0 v3 b1 v11 named i
        v11 i32 = {step}
        v12 i1 = {condition}
        {body}
        branch v12 b1 b2
        b2:
        return"
    );
    text.parse::<Program>().unwrap().kernels.remove(0)
}

#[test]
fn counted_loops_have_trip_counts() {
    for (step, condition, expected) in [
        ("add v10 v6", "slt v11 v1", Some("n-first")),
        ("add v10 v6", "ule v11 v1", Some("n-first+1")),
        ("add v10 v2", "slt v11 v1", Some("(n-first)/3")),
        ("add v10 v1", "slt v11 v2", Some("(-first+3)/n")),
        ("sub v10 v6", "slt v1 v11", Some("-n+first")),
        ("sub v10 v6", "ne v11 v2", Some("first-3")),
        ("sub v10 v6", "slt v11 v1", None),
        ("mul v10 v2", "slt v11 v1", None),
    ] {
        let kernel = counting(step, condition, "");
        let cfg = Cfg::new(&kernel);
        let found = Inductions::new(&kernel, &cfg).trip_count(LoopId(0)).map(|it| it.text(&kernel));
        assert_eq!(found.as_deref(), expected, "{step}; {condition}");
    }
}

#[test]
fn strides_may_be_expressions_of_arguments() {
    for (body, expected) in [
        ("v20 i32 = mul v10 v1", Some("3*n")),
        ("v13 i32 = add v1 v6\nv20 i32 = mul v13 v11", Some("3*n+3")),
        (
            "v13 i64 = zext v10\nv14 i64 = shl v13 v4\nv15 i64 = ashr v14 v5\nv20 global = offset v0 v15",
            Some("12"),
        ),
        ("v13 i32 = udiv v1 v2\nv20 i32 = add v13 v1", Some("0")),
        ("v20 i32 = mul v10 v10", None),
        ("v13 i32 = load 1 align 4 v0\nv20 i32 = add v13 v10", None),
    ] {
        let kernel = counting("add v10 v2", "slt v11 v1", body);
        let cfg = Cfg::new(&kernel);
        let found = Inductions::new(&kernel, &cfg).stride(Value(20), LoopId(0)).map(|it| it.text(&kernel));
        assert_eq!(found.as_deref(), expected, "{body}");
    }
}

#[test]
fn only_a_power_of_two_outlasts_wrapping_around() {
    for (flags, modulus) in [("nsw", 6), ("", 2)] {
        let body = format!(
            "v13 i32 = shl {flags} v10 v6\nv14 i32 = mul {flags} v13 v2\nv20 i32 = add {flags} v14 v6"
        );
        let kernel = counting("add nsw v10 v6", "slt v11 v1", &body);
        let wrapping = Wrapping::new(&kernel, &Cfg::new(&kernel));
        assert_eq!(wrapping.residue(Value(20)), Residue { modulus, rest: 1 });
        assert_eq!(wrapping.may_wrap(Value(20)), flags.is_empty());
    }
}

//! Small kernels in the text form, with what the analyses must say of them.

use gatecl_ir::{BlockId, Cfg, Kernel, Program};

const NESTED: &str = "file a b.cl

kernel nested group 4 1 1 lanes 2 @0:1
  param out global restrict
  param pair bytes 8 align 4
  variable table constant 2 align 1 = 01ff @0:2
  v0 global = param 0
  v1 i32 = const 0x1
  v2 constant = param 1
b0:
  v3 f32 = load 2 align 4 volatile v2
  v4 f32 = element 1 v3
  v5 i1 = fcmp less unordered v4 v4
  jump b1
b1:
  v6 i32 = phi b0 v1 b3 v7
  jump b2
b2:
  v7 i32 = atomic compare_exchange v0 v6 v1 @0:4
  branch v5 b2 b3 ivdep 2 safelen 8 v7 1 @0:3
b3:
  v8 i32 = add nsw v7 v1
  v9 unit = store align 4 v0 v8 v8
  branch v5 b1 b4
b4:
  return
";

fn kernel(text: &str) -> Kernel {
    text.parse::<Program>().unwrap().kernels.remove(0)
}

#[test]
fn text_prints_as_it_was_read() {
    assert_eq!(NESTED.parse::<Program>().unwrap().to_string(), NESTED);
}

#[test]
fn loops_nest() {
    let cfg = Cfg::new(&kernel(NESTED));
    let b = BlockId;
    let shapes: Vec<_> = cfg.loops.iter().map(|it| (it.preheader, it.header, it.latch, it.depth)).collect();
    assert_eq!(shapes, [(b(0), b(1), b(3), 1), (b(1), b(2), b(2), 2)]);
    assert_eq!(
        (&cfg.loops[0].blocks[..], &cfg.loops[0].exits[..]),
        (&[b(1), b(2), b(3)][..], &[(b(3), b(4))][..])
    );
    assert!(cfg.dominates(b(2), b(4)) && !cfg.dominates(b(3), b(2)));
}

#[test]
fn each_broken_rule_is_named() {
    for (right, wrong, message) in [
        ("v8 i32 = add", "v8 i64 = add", "v8 has a wrong type"),
        ("less unordered v4 v4", "less unordered v3 v4", "v5 has a wrong type"),
        ("v0 v6 v1", "v0 v8 v1", "v7 uses a value that may not have been computed"),
        ("v0 v6 v1", "v0 v60 v1", "v7 uses a value that does not exist"),
        ("b0 v1 b3 v7", "b0 v1", "a value for each edge"),
        ("jump b1", "branch v5 b1 b3", "irreducible loop"),
        ("jump b1", "branch v5 b1 b4", "b1 has no preheader"),
        ("branch v5 b1 b4", "jump b1", "b4 cannot be reached"),
        ("jump b2", "jump nowhere", "line 17 is malformed"),
    ] {
        let error = NESTED.replace(right, wrong).parse::<Program>().unwrap_err().to_string();
        assert!(error.contains(message), "{wrong}: {error}");
    }
}

#[test]
fn simplifying_folds_shares_and_drops() {
    let mut kernel = kernel(
        "kernel k
        param out global
        variable unused private 4 align 4
        v0 global = param 0
        v1 i8 = const 0xf0
        v2 i8 = const 0x2
        b0:
        v3 i8 = ashr v1 v2
        v4 i8 = load 1 align 1 v0
        v5 i8 = mul v4 v3
        v6 i8 = mul v4 v3
        v7 i8 = load 1 align 1 v0
        v8 unit = store align 1 v0 v5 v6
        return",
    );
    kernel.simplify();
    let expected = "kernel k\n  param out global\n  v0 global = param 0\n  v1 i8 = const 0xfc\nb0:\n  \
        v2 i8 = load 1 align 1 v0\n  v3 i8 = mul v2 v1\n  v4 unit = store align 1 v0 v3 v3\n  return\n";
    assert_eq!(kernel.to_string(), expected);
}

//! Loads objects that Clang made, and calls them.

use std::process::Command;

use gatecl_loader::{ENTRY_SECTION, Error, Image};

const SOURCE: &str = "
    float floorf(float);
    static const float table[] = {1.5f, 2.25f, 7.75f};
    static float pick(int i) { return floorf(table[i] * 3.0f); }
    static float twice(int i) { return 2 * i; }";

fn compile(source: &str, entries: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let table = format!("__attribute__((section(\"{ENTRY_SECTION}\"))) void *const e[] = {{{entries}}};");
    std::fs::write(folder.path().join("a.c"), format!("{source}\n{table}")).unwrap();
    let mut clang = Command::new("clang-22");
    clang.args(["-O1", "-fPIC", "-c", "a.c"]).args(flags).current_dir(&folder);
    assert!(clang.status().unwrap().success());
    std::fs::read(folder.path().join("a.o")).unwrap()
}

fn call(image: &Image, entry: usize, argument: i32) -> f32 {
    // SAFETY: every entry point of `SOURCE` has this type.
    let function: extern "C" fn(i32) -> f32 = unsafe { std::mem::transmute(image.entry(entry).unwrap()) };
    function(argument)
}

#[test]
fn code_reaches_its_data_and_its_imports() {
    let images = [&[][..], &["-g"], &["-g"]].map(|flags| Image::load(&compile(SOURCE, "pick, twice", flags)));
    for image in images.map(Result::unwrap) {
        assert_eq!((call(&image, 0, 2), call(&image, 1, 4)), (23.0, 8.0));
        assert!(image.entry(2).is_none());
    }
}

#[test]
fn an_unknown_import_is_named() {
    let object =
        compile("int puts(const char *); static void f(void) { puts(\"\"); }", "f", &["-fno-builtin"]);
    assert!(matches!(Image::load(&object), Err(Error::Unresolved(name)) if name == "puts"));
}

#[test]
fn code_for_another_machine_is_refused() {
    let object = compile(SOURCE, "pick", &["--target=riscv64-linux-gnu"]);
    assert!(matches!(Image::load(&object), Err(Error::Foreign(_))));
}

#[test]
fn a_damaged_object_never_panics() {
    let object = compile(SOURCE, "pick, twice", &[]);
    let refused = (0..object.len()).filter(|&at| {
        let mut damaged = object.clone();
        damaged[at] ^= 0x81;
        Image::load(&damaged).is_err()
    });
    assert!(refused.count() > 100);
}

fn main() {
    // The library's threads run for as long as the process, so `dlclose` must leave their code mapped.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}

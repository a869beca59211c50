fn main() -> std::process::ExitCode {
    gatecl::launch(env!("CARGO_BIN_NAME"))
}

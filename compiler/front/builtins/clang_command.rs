// The build script and the front end both include this, so the library and programs agree.

/// Clang's front end for OpenCL C. `spir64` passes vectors by value, whatever the device.
fn clang_command() -> std::process::Command {
    let mut command = std::process::Command::new("clang-22");
    command.args(["-cc1", "-triple", "spir64-unknown-unknown", "-x", "cl", "-O2"]);
    command.args(["-finclude-default-header", "-fdeclare-opencl-builtins"]);
    command.args(["-internal-isystem", "/usr/lib/llvm-22/lib/clang/22/include"]);
    // One buffer may be two arguments of different types, and an unset variable may be passed on.
    command.args(["-relaxed-aliasing", "-no-enable-noundef-analysis"]);
    // They would route each `break` through a block that ends lifetimes.
    command.arg("-disable-lifetime-markers");
    command
}

//! The `admitctl` program. Its code is a library, so that `xtask` can read its options.

fn main() -> std::process::ExitCode {
    admitctl::run()
}

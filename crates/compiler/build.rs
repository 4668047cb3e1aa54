//! Lists the `HOOK` of each function in Cargo.toml, so that a new one takes a single line.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let manifest = fs::read_to_string("Cargo.toml")?;
    let functions = manifest
        .lines()
        .filter(|line| line.contains("\"../../functions/"));
    let crates = functions.filter_map(|line| line.split_whitespace().next());
    let hooks = Vec::from_iter(crates.map(|name| format!("{}::HOOK", name.replace('-', "_"))));
    println!("cargo::rerun-if-changed=Cargo.toml");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(
        Path::new(&out).join("hooks.rs"),
        format!("&[{}]", hooks.join(", ")),
    )
}

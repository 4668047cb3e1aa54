//! Lists the folders of `functions/`, so that a new function needs no line here.

use std::path::Path;
use std::{env, fs, io};

const FUNCTIONS: &str = "../../functions";

fn main() -> io::Result<()> {
    let mut names = Vec::new();
    for entry in fs::read_dir(FUNCTIONS)? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").exists() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    // Cargo would watch a folder recursively, and a new function changes the lock file too.
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("functions.rs"), format!("&{names:?}"))
}

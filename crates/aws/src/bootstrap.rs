//! The program that Lambda starts. Lambda takes any file, and finds out with the first call.

use anyhow::{Context, Result, ensure};
use elf::ElfBytes;
use elf::abi::{EM_AARCH64, EM_X86_64};
use elf::endian::AnyEndian;

pub fn ensure_runs_on(bootstrap: &[u8], architecture: &str) -> Result<()> {
    let program = ElfBytes::<AnyEndian>::minimal_parse(bootstrap);
    let built_for = match program.context("it is not a Linux program")?.ehdr.e_machine {
        EM_X86_64 => "x86_64",
        EM_AARCH64 => "arm64",
        _ => "another processor",
    };
    ensure!(
        built_for == architecture,
        "it is for {built_for}, and the stack's Architecture is {architecture}"
    );
    Ok(())
}

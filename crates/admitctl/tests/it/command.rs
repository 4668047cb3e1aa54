//! Runs admitctl, and keeps what it printed.

use std::path::Path;
use std::process::Command;

/// How a command ended.
#[derive(Debug, PartialEq)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs admitctl in `folder`. It sees none of the environment, and so no kubeconfig or credentials.
pub fn admitctl(folder: &Path, arguments: &str) -> Output {
    let output = Command::new(env!("CARGO_BIN_EXE_admitctl"))
        .args(arguments.split_whitespace())
        .current_dir(folder)
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .output()
        .unwrap();
    Output {
        code: output.status.code().expect("a signal ended admitctl"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

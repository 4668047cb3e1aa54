//! Runs admitctl in a folder of files, and keeps what it printed.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::objects::Documents;

pub const ADMITCTL: &str = env!("CARGO_BIN_EXE_admitctl");

/// The root of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A file of the repository.
pub fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// A command that sees none of the environment, and so no kubeconfig or credentials.
pub fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .env_clear()
        .env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// Runs admitctl in `folder`. Spaces separate the arguments.
pub fn admitctl(folder: &Path, arguments: &str) -> Output {
    Output::of(command(ADMITCTL, folder).args(arguments.split_whitespace()))
}

/// A temporary folder, in which commands run.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("admitctl-").unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Adds a file of documents, or replaces it.
    pub fn with(self, name: &str, documents: impl Documents) -> Self {
        self.write(name, documents.text());
        self
    }

    /// Adds a link to the repository's `examples`.
    pub fn with_examples(self) -> Self {
        self.link("examples", root().join("examples"));
        self
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path().join(name)).unwrap();
    }

    /// The line of a file at this number, which is counted from 1 as reports count.
    pub fn line(&self, name: &str, number: u64) -> String {
        let text = std::fs::read_to_string(self.path().join(name)).unwrap();
        text.lines().nth(number as usize - 1).unwrap().to_owned()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = command(ADMITCTL, self.path());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        admitctl(self.path(), arguments)
    }

    /// Runs admitctl with `input` on its standard input.
    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Output {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        Output::of(self.command(arguments).stdin(file))
    }
}

/// How a command ended. Each assertion returns it, so that they can be chained.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        // A test shows this only if it fails, and then the last line tells which row did.
        println!("running {:?}", command.get_args().collect::<Vec<_>>());
        let output = command.output().unwrap();
        Self {
            code: output.status.code().expect("a signal ended admitctl"),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    /// Asserts that neither stream has the text.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.both().contains(text), "{text:?} is in {self:#?}");
        self
    }

    pub fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// The documents on standard output.
    #[track_caller]
    pub fn yaml(&self) -> Vec<Value> {
        serde_saphyr::from_multiple(&self.stdout).unwrap()
    }

    /// One key of each result in a JSON report.
    #[track_caller]
    pub fn results(&self, key: &str) -> Value {
        each(&self.json()["results"], key)
    }
}

/// One key of each item in a list.
#[track_caller]
pub fn each(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].clone())
        .collect()
}

#[track_caller]
pub fn assert_contains(value: &Value, text: &str) {
    assert!(
        value.as_str().unwrap().contains(text),
        "no {text:?} in {value}"
    );
}

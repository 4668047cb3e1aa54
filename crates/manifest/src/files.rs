//! Finds the files behind a command's arguments, and reads them as text.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;
use walkdir::WalkDir;

use crate::Dialect;
use crate::limits::FILE_MIB;

/// A file, or `-` for standard input.
pub struct Source(pub PathBuf);

impl Source {
    /// Decodes as kubectl does: UTF-8, or UTF-16 after a byte order mark.
    pub fn read(&self) -> Result<String> {
        let bytes: Box<dyn Read> = if self.is_stdin() {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.0)?)
        };
        let decoder = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(bytes);
        let (mut text, mut limited) = (String::new(), decoder.take((FILE_MIB << 20) as u64));
        let read = limited.read_to_string(&mut text);
        ensure!(
            limited.limit() > 0 || limited.into_inner().read(&mut [0])? == 0,
            "larger than the limit of {FILE_MIB} MiB: split it"
        );
        read?;
        text.shrink_to_fit();
        ensure!(
            !text.contains('\0'),
            "not text in UTF-8, or in UTF-16 with a byte order mark: save it as UTF-8"
        );
        Ok(text)
    }

    /// Whether the path is `-`.
    pub fn is_stdin(&self) -> bool {
        self.0 == Path::new("-")
    }

    /// Whether the file has the name of a test for the Kyverno CLI.
    pub fn is_kyverno_test(&self) -> bool {
        is_kyverno_test(&self.0)
    }

    /// The file's only document, or null when it has none.
    pub fn document(&self, dialect: Dialect) -> Result<Value> {
        let read = || {
            let nodes = super::parse(self.read()?, dialect).collect::<Result<Vec<_>, _>>()?;
            match nodes.len() {
                0 => Ok(Value::Null),
                1 => Ok(nodes[0].to_value()),
                count => bail!("it holds {count} documents, where one is expected"),
            }
        };
        read().with_context(|| format!("cannot read {self}"))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

/// Each path itself or, for a folder, the YAML and JSON files below it that are not hidden.
pub fn sources(paths: &[PathBuf]) -> Vec<Source> {
    walk(paths, is_manifest)
}

/// Each path itself or, for a folder, the `kyverno-test.yaml` files below it, in hidden folders too.
pub fn kyverno_tests(paths: &[PathBuf]) -> Vec<Source> {
    walk(paths, |path, is_folder| match is_folder {
        true => !path.ends_with(".git"),
        false => is_kyverno_test(path),
    })
}

fn is_kyverno_test(path: &Path) -> bool {
    path.ends_with("kyverno-test.yaml") || path.ends_with("kyverno-test.yml")
}

/// Each path itself or, for a folder, the files below it that `is_wanted`, which is also asked
/// about folders. What several paths or links lead to is found once. A folder that cannot be
/// listed is given as a source, so that reading it names the cause.
pub fn walk(paths: &[PathBuf], is_wanted: impl Fn(&Path, bool) -> bool) -> Vec<Source> {
    let identity = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let files = paths.iter().filter(|it| !it.is_dir());
    let mut seen: HashSet<_> = files.map(|it| identity(it)).collect();
    let (mut found, mut named) = (Vec::new(), HashSet::new());
    for path in paths.iter().filter(|path| named.insert(identity(path))) {
        if !path.is_dir() {
            found.push(Source(path.clone()));
            continue;
        }
        let entries = WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        let entries = entries.filter_entry(|entry| {
            (entry.depth() == 0 || is_wanted(entry.path(), entry.file_type().is_dir()))
                && seen.insert(identity(entry.path()))
        });
        for entry in entries {
            match entry {
                Ok(entry) if entry.file_type().is_file() => found.push(Source(entry.into_path())),
                Err(error) if error.loop_ancestor().is_none() => {
                    let path = error.path().unwrap_or(path);
                    let is_broken_link = path.is_symlink() && !path.exists();
                    found.extend((!is_broken_link).then(|| Source(path.to_owned())));
                }
                _ => {}
            }
        }
    }
    found
}

/// Whether it is a YAML or JSON file, or a folder, and is not hidden.
pub fn is_manifest(path: &Path, is_folder: bool) -> bool {
    let is_hidden = path
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let extension = path.extension().unwrap_or_default();
    !is_hidden
        && (is_folder
            || ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known)))
}

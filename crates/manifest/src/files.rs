//! Finds the files behind a command's arguments, and reads them as text.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::Dialect;

const MAX_FILE_MIB: u64 = 128;

/// A file, or `-` for standard input.
pub struct Source(pub PathBuf);

impl Source {
    /// Decodes as kubectl does: UTF-8, or UTF-16 after a byte order mark.
    pub fn read(&self) -> Result<String> {
        let limit = MAX_FILE_MIB << 20;
        let mut bytes = Vec::new();
        if self.0 == Path::new("-") {
            io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
        } else {
            File::open(&self.0)?
                .take(limit + 1)
                .read_to_end(&mut bytes)?;
        }
        ensure!(
            bytes.len() as u64 <= limit,
            "larger than the limit of {MAX_FILE_MIB} MiB: split it"
        );
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(
            !text.contains('\0'),
            "not text in UTF-8, or in UTF-16 with a byte order mark: save it as UTF-8"
        );
        Ok(text.into_owned())
    }

    /// The file's only document, or null when it has none.
    pub fn document(&self, dialect: Dialect) -> Result<Value> {
        let read = || {
            let mut documents =
                super::parse(self.read()?, dialect).collect::<Result<Vec<_>, _>>()?;
            if documents.len() > 1 {
                bail!(
                    "it holds {} documents, where one is expected",
                    documents.len()
                );
            }
            Ok(documents
                .pop()
                .map(|node| node.to_value())
                .unwrap_or_default())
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
pub fn sources(paths: &[PathBuf]) -> Vec<Result<Source, walkdir::Error>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(Ok(Source(path.clone())));
            continue;
        }
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
            match entry {
                Ok(entry) if is_manifest(&entry) => found.push(Ok(Source(entry.into_path()))),
                Ok(_) => {}
                // A link back to a parent leads only to files that are found anyway.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => found.push(Err(error)),
            }
        }
    }
    found
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file()
        && ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
}

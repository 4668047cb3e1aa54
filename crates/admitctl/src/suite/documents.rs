//! Reads the files that a test names.

use std::path::{Path, PathBuf};

use admission_compiler::policies::read;
use admission_policy::Document;
use anyhow::Result;
use serde::de::DeserializeOwned;

use super::files::parse;

/// The documents in files that a test in `folder` names, with each List's items in its place.
pub fn documents(folder: &Path, paths: &[PathBuf]) -> Result<Vec<Document>> {
    let documents = read(&Vec::from_iter(paths.iter().map(|it| folder.join(it))))?;
    Ok(documents.iter().flat_map(Document::flattened).collect())
}

pub fn parse_all<T: DeserializeOwned>(folder: &Path, paths: &[PathBuf]) -> Result<Vec<T>> {
    documents(folder, paths)?.iter().map(parse).collect()
}

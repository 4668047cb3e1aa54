//! Where a function's settings come from: its bundle, or else its environment.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use admission::Bundle;
use admission::{Settings, SettingsError};

/// Every function, since each may have a section in the settings. Any other key is a mistake.
const FUNCTIONS: &[&str] = &[
    "deployment-mutate",
    "deployment-validate",
    "neoset-mutate",
    "neoset-validate",
    "nodemaintenance-validate",
    "policy-background",
    "policy-mutate",
    "policy-validate",
];

#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("ADMISSION_SETTINGS is not valid: {0}")]
    Variable(#[from] SettingsError),
    #[error("ADMISSION_SETTINGS is not UTF-8")]
    Encoding,
    #[error("ADMISSION_BUNDLE names {path}, which cannot be used: {cause}")]
    Bundle { path: String, cause: String },
}

pub(super) fn load<T>(
    function: &str,
    build: impl FnOnce(&Settings) -> Result<T, SettingsError>,
) -> Result<T, Unusable> {
    let Some(path) = env::var_os("ADMISSION_BUNDLE").filter(|path| !path.is_empty()) else {
        return Ok(build(&from_variable()?)?);
    };
    let built = from_bundle(path.as_ref(), function).and_then(|settings| Ok(build(&settings)?));
    built.map_err(|cause| Unusable::Bundle {
        path: path.display().to_string(),
        cause: cause.to_string(),
    })
}

fn from_bundle(path: &Path, function: &str) -> Result<Settings, Box<dyn std::error::Error>> {
    let file = File::open(path)?;
    let (mut reader, mut text) = (BufReader::new(file.try_clone()?), String::new());
    reader.read_line(&mut text)?;
    let length = file.metadata()?.len();
    let read_at = move |buffer: &mut [u8], offset| file.read_exact_at(buffer, offset);
    if let Some(settings) = Bundle::settings_from_first_line(&text, length, function, read_at) {
        return Ok(settings);
    }
    reader.read_to_string(&mut text)?;
    Ok(Bundle::parse(&text, function)?.into_settings()?)
}

fn from_variable() -> Result<Settings, Unusable> {
    match env::var("ADMISSION_SETTINGS") {
        Ok(json) => Ok(Settings::from_json(&json, FUNCTIONS)?),
        Err(VarError::NotPresent) => Ok(Settings::default()),
        Err(VarError::NotUnicode(_)) => Err(Unusable::Encoding),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_listed() {
        let folders = std::fs::read_dir("../../functions").unwrap();
        let mut names = Vec::from_iter(folders.map(|it| it.unwrap().file_name()));
        names.retain(|name| Path::new("../../functions").join(name).is_dir());
        names.sort();
        assert_eq!(names, FUNCTIONS);
    }
}

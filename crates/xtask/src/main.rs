//! Writes the repository's generated files. `make generated` runs it.
//!
//! [`generated`] lists the files. Each is committed, so that no build needs this program, and a
//! test fails for one that is stale.

mod reference;
mod template;

use std::fs;
use std::path::{Path, PathBuf};

use admission_compiler::settings;
use admission_install::chart;
use anyhow::{Context, Result};

fn main() -> Result<()> {
    for (path, text) in generated()? {
        fs::write(in_repository(path), text).with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

/// The path of each file, and the text that it should have.
fn generated() -> Result<Vec<(&'static str, String)>> {
    let template = fs::read_to_string(in_repository("template.yaml"))?;
    Ok(vec![
        ("docs/reference/cli.md", reference::markdown()),
        (
            "infra/chart/files/webhooks.json",
            format!("{:#}\n", chart::built_in_webhooks()?),
        ),
        (
            "settings.schema.json",
            format!("{:#}\n", settings::schema()),
        ),
        ("template.yaml", template::regenerated(&template)?),
    ])
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_generated_file_is_stale() {
        let mut stale = generated().unwrap();
        stale.retain(|(path, text)| fs::read_to_string(in_repository(path)).unwrap() != *text);
        let paths = Vec::from_iter(stale.iter().map(|(path, _)| path));
        assert!(paths.is_empty(), "run `make generated` for {paths:?}");
    }
}

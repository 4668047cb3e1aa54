//! Writes the repository's generated files. `make generated` runs it.
//!
//! [`generated`] lists the files. Each is committed, so that no build needs this program, and a
//! test fails for one that is stale.
//!
//! The tables that come from a running API server start in `tests/oracle`, which also tests that
//! they are current. `xtask schemas` prints one of them, from OpenAPI schemas on standard input.

mod reference;
mod template;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use admission_compiler::settings;
use admission_install::chart;
use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    match env::args().nth(1).as_deref() {
        None => {
            for (path, text) in generated()? {
                fs::write(in_repository(path), text)
                    .with_context(|| format!("cannot write {path}"))?;
            }
        }
        Some("schemas") => {
            let schemas = serde_json::from_reader(io::stdin().lock())?;
            print!("{}", admission_patch::table_of(&schemas));
        }
        Some(other) => bail!("expected `schemas` or no argument, and not {other:?}"),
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

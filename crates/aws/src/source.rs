//! Where the template and the functions' code come from.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use admission_compiler::provenance::VERSION;
use admission_compiler::webhooks::Hook;
use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use crate::bootstrap;

const TEMPLATE: &str = "template.yaml";
const CHECKSUMS: &str = "SHA256SUMS";

/// A folder with the template, and with the functions as source or as programs.
#[derive(Clone)]
pub enum Source {
    /// A checkout, which `sam build` compiles.
    Checkout(PathBuf),
    /// An unpacked archive of `make dist`.
    Release(PathBuf),
}

impl Source {
    /// The archive that this program came in, or else the checkout that it is run in.
    pub fn nearest() -> Self {
        let program = env::current_exe().and_then(fs::canonicalize);
        let folder = program.ok().and_then(|it| Some(it.parent()?.to_owned()));
        folder
            .filter(|it| it.join(CHECKSUMS).exists() && it.join(TEMPLATE).exists())
            .map_or_else(|| Self::Checkout(".".into()), Self::Release)
    }

    pub(crate) fn folder(&self) -> &Path {
        let (Self::Checkout(folder) | Self::Release(folder)) = self;
        folder
    }

    pub(crate) fn template_path(&self) -> PathBuf {
        self.folder().join(TEMPLATE)
    }

    /// The template's text. A release is checked first.
    pub(crate) fn template(&self) -> Result<String> {
        if let Self::Release(folder) = self {
            ensure_whole(folder)
                .with_context(|| format!("cannot deploy the release in {}", folder.display()))?;
        }
        let path = self.template_path();
        fs::read_to_string(&path).with_context(|| {
            format!(
                "cannot read {}: run this in a checkout, or pass --source or --release",
                path.display()
            )
        })
    }

    /// A function's program, unless it has yet to be built.
    pub(crate) fn program(&self, hook: &Hook, architecture: &str) -> Result<Option<Vec<u8>>> {
        let Self::Release(folder) = self else {
            return Ok(None);
        };
        let name = format!("functions/{architecture}/{}.zip", hook.function());
        let unpack = || {
            ensure!(
                checksums(folder)?.contains_key(&name),
                "this release was built without it"
            );
            let mut program = Vec::new();
            ZipArchive::new(Cursor::new(fs::read(folder.join(&name))?))?
                .by_name("bootstrap")?
                .read_to_end(&mut program)?;
            bootstrap::ensure_runs_on(&program, architecture)?;
            Ok(Some(program))
        };
        unpack().with_context(|| format!("cannot use {}", folder.join(&name).display()))
    }
}

/// The probes hold the functions to admitctl's own answers, and bundles to its format.
fn ensure_whole(folder: &Path) -> Result<()> {
    ensure!(!folder.is_file(), "unpack it, and name the folder");
    let version = fs::read_to_string(folder.join("VERSION")).context("cannot read its VERSION")?;
    let version = version.trim();
    ensure!(
        version == VERSION,
        "it is of version {version}, and this admitctl is {VERSION}: use the admitctl that came with it"
    );
    let listed = checksums(folder)?;
    ensure!(
        listed.contains_key(TEMPLATE),
        "its {CHECKSUMS} does not list {TEMPLATE}"
    );
    // The program may have been moved, and the examples edited.
    let is_deployed = |name: &str| {
        name == TEMPLATE || name.starts_with("functions/") || name.starts_with("infra/")
    };
    for (name, checksum) in listed.iter().filter(|(name, _)| is_deployed(name)) {
        let bytes = fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        ensure!(
            hex::encode(Sha256::digest(bytes)) == *checksum,
            "{name} does not match its checksum: unpack the archive again"
        );
    }
    Ok(())
}

fn checksums(folder: &Path) -> Result<BTreeMap<String, String>> {
    let text = fs::read_to_string(folder.join(CHECKSUMS))
        .with_context(|| format!("cannot read its {CHECKSUMS}"))?;
    let entry = |line: &str| match line.split_once("  ") {
        Some((checksum, name)) => Ok((name.to_owned(), checksum.to_owned())),
        None => bail!("its {CHECKSUMS} is damaged"),
    };
    text.lines().map(entry).collect()
}

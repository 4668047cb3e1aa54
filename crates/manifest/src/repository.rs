//! Finds a repository's plain manifests, and leaves out Helm templates and Kustomize patches.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

pub use globset::Glob;
use globset::{GlobSet, GlobSetBuilder};

use crate::{Dialect, Node, Source, is_manifest, parse, walk};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PATCH_LISTS: [&str; 4] = [
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
];

/// What `check` finds behind its arguments.
pub struct Repository {
    /// The files that hold plain objects.
    pub sources: Vec<Source>,
    /// The folders whose files were passed over, each with what to do instead.
    pub unrendered: BTreeMap<PathBuf, &'static str>,
}

impl Repository {
    /// A file that is named is always among the sources. A glob matches a path as it is shown, or
    /// any tail of it, and leaves out a folder whole.
    pub fn find(paths: &[PathBuf], excluded: &[Glob]) -> Result<Self, globset::Error> {
        let excluded = excluded
            .iter()
            .fold(&mut GlobSetBuilder::new(), |set, it| set.add(it.clone()))
            .build()?;
        let mut sources = walk(paths, |path, is_folder| {
            is_manifest(path, is_folder) && !matches(&excluded, path)
        });
        let (mut patches, mut unrendered) = (Patches::default(), BTreeMap::new());
        sources
            .iter()
            .for_each(|source| patches.look_above(&source.0));
        sources.retain(|Source(path)| {
            let renderer = match (chart_of(path), patches.owner_of(path)) {
                _ if paths.contains(path) => return true,
                (Some(chart), _) => (chart.to_owned(), "skipped a Helm chart: pipe `helm template` into `admitctl check -`"),
                (_, Some(folder)) => (folder.clone(), "skipped a kustomization's patches: pipe `kustomize build` into `admitctl check -`"),
                (None, None) => return !KUSTOMIZATIONS.iter().any(|name| path.ends_with(name)),
            };
            unrendered.extend([renderer]);
            false
        });
        // A chart is rendered with the charts inside it.
        let charts = Vec::from_iter(unrendered.keys().map(|folder| folder.join("charts")));
        unrendered.retain(|folder, _| !charts.iter().any(|inside| folder.starts_with(inside)));
        Ok(Self {
            sources,
            unrendered,
        })
    }
}

fn matches(globs: &GlobSet, path: &Path) -> bool {
    let mut parts = path.iter();
    let mut tails = std::iter::from_fn(|| Some(parts.as_path()).filter(|_| parts.next().is_some()));
    tails.any(|tail| globs.is_match(tail))
}

/// The chart that this is a template, the values or the description of.
fn chart_of(path: &Path) -> Option<&Path> {
    let is_helms = |part: &&Path| {
        let name = part.file_name().unwrap_or_default().to_string_lossy();
        matches!(
            &*name,
            "templates" | "ci" | "Chart.yaml" | "requirements.yaml"
        ) || name.starts_with("values")
    };
    let mut folders = path.ancestors().filter(is_helms).filter_map(Path::parent);
    folders.find(|folder| folder.join("Chart.yaml").is_file())
}

/// Each patch by its real path, with the folder of its kustomization.
#[derive(Default)]
struct Patches {
    owners: HashMap<PathBuf, PathBuf>,
    searched: HashSet<PathBuf>,
}

impl Patches {
    /// One that cannot be read names no patches, so they are checked, and nothing passes unseen.
    fn look_above(&mut self, file: &Path) {
        for folder in file.ancestors().skip(1) {
            if !self.searched.insert(folder.to_owned()) {
                return;
            }
            let texts = KUSTOMIZATIONS.map(|name| Source(folder.join(name)).read().ok());
            let documents = texts
                .into_iter()
                .flatten()
                .flat_map(|it| parse(it, Dialect::Kubectl));
            for kustomization in documents.flatten() {
                let lists = PATCH_LISTS.map(|key| kustomization.get(key).and_then(Node::items));
                for entry in lists.into_iter().flatten().flatten() {
                    let name = entry.as_str().or(entry.text_at(&["path"]));
                    if let Some(Ok(patch)) = name.map(|it| folder.join(it).canonicalize()) {
                        self.owners.insert(patch, folder.to_owned());
                    }
                }
            }
        }
    }

    fn owner_of(&self, file: &Path) -> Option<&PathBuf> {
        self.owners.get(&file.canonicalize().ok()?)
    }
}

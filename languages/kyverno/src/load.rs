//! Reads and parses the policies. What cannot be honoured is refused, so nothing is half applied.

mod anchors;
mod autogen;
mod background;
mod cel;
mod conditions;
mod context;
mod exceptions;
mod formats;
mod kinds;
mod matching;
mod mutation;
mod parser;
mod policy;
mod references;
mod rule;
mod templates;
mod url_path;
mod validation;
mod verify_images;

use admission_policy::{
    Diagnostic, Document, Kind, Language, Loaded, Parameter, Phase, PolicySet, Purpose, Role,
};

use self::exceptions::PolicyException;
use self::kinds::KnownKinds;
use crate::Kyverno;

const GROUP: &str = "kyverno.io";

/// Each kind with its role, and the versions that are read.
const KINDS: [(&str, Role, &[&str]); 6] = [
    ("ClusterPolicy", Role::Policy, &["v1", "v2beta1"]),
    ("Policy", Role::Policy, &["v1", "v2beta1"]),
    (
        "ClusterCleanupPolicy",
        Role::Policy,
        &["v2", "v2beta1", "v2alpha1"],
    ),
    (
        "CleanupPolicy",
        Role::Policy,
        &["v2", "v2beta1", "v2alpha1"],
    ),
    (
        "PolicyException",
        Role::Exception,
        &["v2", "v2beta1", "v2alpha1"],
    ),
    (
        "GlobalContextEntry",
        Role::Binding,
        &["v2", "v2beta1", "v2alpha1"],
    ),
];

impl Language for Kyverno {
    fn kinds(&self) -> Vec<Kind> {
        let group = GROUP;
        Vec::from(KINDS.map(|(name, role, _)| Kind { group, name, role }))
    }

    fn load(
        &self,
        documents: &[Document],
        purpose: Purpose,
        phase: Phase,
    ) -> (Loaded, Vec<Diagnostic>) {
        let mut output = Output::default();
        let own = Vec::from_iter(documents.iter().filter(|it| output.accepts(it)));
        if own.is_empty() && output.errors.is_empty() {
            return Default::default();
        }
        let of_kinds = |kinds: &[&str]| {
            Vec::from_iter(own.iter().copied().filter(|it| kinds.contains(&it.kind())))
        };
        let policies = of_kinds(&["ClusterPolicy", "Policy"]);
        let exceptions = of_kinds(&["PolicyException"]).into_iter();
        let exceptions = exceptions.filter_map(|it| PolicyException::read(it, &mut output));
        let loader = Loader {
            purpose,
            phase,
            documents,
            exceptions: exceptions.collect(),
            kinds: KnownKinds::new(documents),
        };
        for exception in &loader.exceptions {
            exception.check(&loader, &policies, &mut output);
        }
        let policies = policies
            .iter()
            .filter_map(|it| loader.policy(it, &mut output));
        let mut policies = Vec::from_iter(policies);
        if phase == Phase::Background {
            let cleanups = of_kinds(&["ClusterCleanupPolicy", "CleanupPolicy"]).into_iter();
            policies.extend(cleanups.filter_map(|it| loader.cleanup_policy(it, &mut output)));
        }
        output.warnings.sort();
        output.warnings.dedup();
        let loaded = Loaded {
            set: PolicySet {
                policies,
                parameters: output.parameters,
                ..PolicySet::default()
            },
            sources: output.sources,
            warnings: output.warnings,
        };
        (loaded, output.errors)
    }
}

/// What all the policies of one phase are loaded with.
struct Loader<'a> {
    purpose: Purpose,
    phase: Phase,
    /// Those of every language.
    documents: &'a [Document],
    exceptions: Vec<PolicyException<'a>>,
    kinds: KnownKinds<'a>,
}

/// What the documents have given so far, besides their policies. Loading goes on after an error,
/// so that one run shows them all.
#[derive(Default)]
struct Output {
    sources: Vec<Document>,
    parameters: Vec<Parameter>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Output {
    /// Whether `document` is of one of this language's kinds, and can be read.
    fn accepts(&mut self, document: &Document) -> bool {
        let (group, version) = document.group_and_version();
        let kind = KINDS.iter().find(|(name, ..)| *name == document.kind());
        let Some((_, _, versions)) = kind.filter(|_| group == GROUP) else {
            return false;
        };
        let (path, problem) = if !versions.contains(&version) {
            let (found, wanted) = (document.text("/apiVersion"), versions[0]);
            (
                "apiVersion",
                format!("{found:?} is not supported: write it as {GROUP}/{wanted}"),
            )
        } else if !admission::is_subdomain(document.name()) {
            let problem = "a name is required, of lower-case letters, digits, '-' and '.'";
            ("metadata.name", problem.to_owned())
        } else {
            return true;
        };
        self.errors.push(document.diagnostic(path, problem));
        false
    }

    /// The document's `spec`.
    fn spec<Spec: serde::de::DeserializeOwned>(&mut self, document: &Document) -> Option<Spec> {
        let value = formats::without_nulls(document.value());
        let report =
            |path: &str, problem: &str| self.errors.push(document.diagnostic(path, problem));
        admission_manifest::deserialize(value, "", report)
            .map(|manifest: formats::Manifest<Spec>| manifest.spec)
    }
}

/// That of a Policy or a PolicyException. kubectl puts one that names none into `default`.
fn namespace_of(document: &Document) -> &str {
    match (document.kind(), document.namespace()) {
        ("ClusterPolicy" | "ClusterCleanupPolicy", _) => "",
        (_, "") => "default",
        (_, namespace) => namespace,
    }
}

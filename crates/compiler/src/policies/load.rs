//! Loads documents with every language, and refuses the policy kinds that none of them has.

use std::collections::{BTreeMap, BTreeSet};

use admission_engine::LANGUAGES;
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{self, Kinds};
use admission_policy::{
    Diagnostic, Diagnostics, Document, Kind, Loaded, Phase, Policy, Purpose, Role, Rule, covers,
};

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "policies.kyverno.io";

/// Makes policies of the documents, for each phase, or gives every reason why it cannot.
pub fn load(documents: &[Document], purpose: Purpose) -> Result<[Loaded; 3], Diagnostics> {
    let (loaded, errors) = load_past_errors(documents, purpose);
    match errors.is_empty() {
        true => Ok(loaded),
        false => Err(Diagnostics(errors)),
    }
}

/// If there are errors, the policies are only good for finding more problems.
pub(super) fn load_past_errors(
    documents: &[Document],
    purpose: Purpose,
) -> ([Loaded; 3], Vec<Diagnostic>) {
    let mut documents = Vec::from_iter(documents.iter().flat_map(Document::flattened));
    documents.sort_by(|a, b| a.identity().cmp(&b.identity()));
    let unsupported = |it: &Document| Some(it.diagnostic("kind", why_unsupported(it)?));
    let mut errors = BTreeSet::from_iter(documents.iter().filter_map(unsupported));
    let loaded = Phase::ALL.map(|phase| {
        let mut all = Loaded::default();
        for language in LANGUAGES {
            let (loaded, refused) = language.load(&documents, purpose, phase);
            add(&mut all, loaded);
            errors.extend(refused);
        }
        all.set.policies.sort_by(|a, b| a.name.cmp(&b.name));
        errors.extend(tell_apart(&mut all.set.policies));
        all.set.policies.sort_by_cached_key(|it| {
            (it.rules.iter().any(Rule::repeats)).then(|| it.name.kind().to_owned())
        });
        all.sources.sort_by(|a, b| a.identity().cmp(&b.identity()));
        all.sources.dedup_by(|a, b| a.identity() == b.identity());
        all
    });
    (loaded, Vec::from_iter(errors))
}

/// Qualifies the names that several of these sorted policies have, and refuses what is still alike.
fn tell_apart(policies: &mut [Policy]) -> Vec<Diagnostic> {
    let namesakes = policies.chunk_by_mut(|one, next| one.name.name() == next.name.name());
    for policy in namesakes.filter(|it| it.len() > 1).flatten() {
        policy.name.qualify();
        policy.rules.iter_mut().for_each(|it| it.name.qualify());
    }
    let (mut seen, mut errors) = (BTreeMap::new(), Vec::new());
    for Policy { origin, rules, .. } in &*policies {
        for Rule { name, .. } in rules {
            if let Some(first) = seen.insert(name.object_name(), origin) {
                let (origin, name) = (origin.clone(), name.to_string());
                let message =
                    format!("duplicate name {name:?}: {first} has it too. Rename or remove one");
                errors.push(Diagnostic { origin, message });
            }
        }
    }
    errors
}

fn add(all: &mut Loaded, mut more: Loaded) {
    let rules = more.set.policies.iter_mut().flat_map(|it| &mut it.rules);
    let parameters = rules
        .flat_map(|it| &mut it.bindings)
        .flat_map(|it| &mut it.parameters);
    (parameters.flat_map(|it| &mut it.selected))
        .for_each(|index| *index += all.set.parameters.len());
    all.set.policies.extend(more.set.policies);
    all.set.parameters.extend(more.set.parameters);
    all.set.schemas.extend(more.set.schemas);
    all.sources.extend(more.sources);
    all.warnings.extend(more.warnings);
}

fn loaded_kinds() -> impl Iterator<Item = Kind> {
    LANGUAGES.iter().flat_map(|it| it.kinds())
}

/// What it is, if a language loads its kind.
pub(super) fn role_of(document: &Document) -> Option<Role> {
    let (group, _) = document.group_and_version();
    let is_its = |it: &Kind| it.group == group && covers(it.name, document.kind());
    Some(loaded_kinds().find(is_its)?.role)
}

/// Whether its author expects it to be enforced, even if it is misspelt or not supported.
pub(super) fn is_meant_as_policy(document: &Document) -> bool {
    let name = document.kind().trim();
    document.value()["spec"]["matchConstraints"].is_object()
        || loaded_kinds().any(|it| it.role == Role::Policy && it.name.eq_ignore_ascii_case(name))
        || why_unsupported(document).is_some()
}

/// A document whose `apiVersion` or `kind` is misspelt would be passed over like any other object,
/// and its policy, exception or parameter would be lost.
pub fn misspelt_among(documents: &[Document]) -> Vec<Diagnostic> {
    let mut known = Kinds::built_in([]);
    loaded_kinds()
        .for_each(|it| known.learn(kinds::Kind::guess(&format!("{}/v1", it.group), it.name)));
    let definitions = documents
        .iter()
        .flat_map(|it| Definition::all_in(it.value()));
    definitions.for_each(|it| known.learn(it.kind));
    let misspelling = |document: &Document| {
        let keys = Vec::from_iter(document.value().as_object()?.keys().map(String::as_str));
        let message = known.misspelling(document.text("/apiVersion"), document.kind(), &keys)?;
        let origin = document.origin("kind");
        Some(Diagnostic { origin, message })
    };
    // Loading says what is wrong with any other.
    let is_passed_over = |it: &&Document| role_of(it).is_none() && why_unsupported(it).is_none();
    // A kubeconfig and skaffold's file have the kind of Gatekeeper's Config, but no `spec`.
    let is_another_tools = |it: &&Document| it.kind() == "Config" && it.value()["spec"].is_null();
    documents
        .iter()
        .filter(|it| is_passed_over(it) && !is_another_tools(it))
        .filter_map(misspelling)
        .collect()
}

/// Why a kind that no language loads cannot be passed over. Its author expects it to be enforced.
fn why_unsupported(document: &Document) -> Option<&'static str> {
    Some(match (document.group_and_version().0, document.kind()) {
        _ if role_of(document).is_some() => return None,
        (KUBERNETES, "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => {
            return None;
        }
        (KUBERNETES, _) => {
            "there is no such kind: write ValidatingAdmissionPolicy or MutatingAdmissionPolicy, \
             or the binding of one"
        }
        (KYVERNO, _) => {
            "this kind is not supported: move it out of the policy files, and leave it to Kyverno"
        }
        ("templates.gatekeeper.sh" | "mutations.gatekeeper.sh" | "expansion.gatekeeper.sh", _) => {
            "there is no such kind: write ConstraintTemplate, Assign, AssignMetadata, AssignImage, \
             ModifySet or ExpansionTemplate"
        }
        ("externaldata.gatekeeper.sh", _) => {
            "external data is not supported, since a policy calls nothing outside the cluster: put \
             the data into a constraint's parameters, or into an object in data.inventory"
        }
        _ => return None,
    })
}

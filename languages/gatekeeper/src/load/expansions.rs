//! ExpansionTemplates, and which of them matter to a constraint.

use admission_policy::Document;
use serde::Deserialize;

use super::config::GroupVersionKind;
use super::constraints::Action;
use super::{EXPANSION, Loader, Unknown};
use crate::expansion::{Expansion, Expansions};
use crate::matching::{ApplyTo, Criteria};
use crate::mutator::Mutator;
use crate::review::Source;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    apply_to: Vec<ApplyTo>,
    template_source: String,
    #[serde(rename = "generatedGVK")]
    generated: GroupVersionKind,
    enforcement_action: Action,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Loader<'_> {
    /// Every ExpansionTemplate, with every mutator.
    pub(super) fn expansions(&mut self) -> Expansions {
        let documents = self.documents_of(EXPANSION);
        let read = Vec::from_iter(
            documents
                .into_iter()
                .filter_map(|it| Some((it, self.expansion(it)?))),
        );
        let templates = Vec::from_iter(read.iter().map(|(_, it)| it.clone()));
        for (document, expansion) in &read {
            let feeding = leading_to(&templates, |kind| expansion.applies_to(kind));
            if feeding.iter().any(|it| it.name == expansion.name) {
                let problem = "what it generates is expanded by it again, without end";
                self.refuse(document, "spec.generatedGVK", problem);
            }
        }
        let mutators = match templates.is_empty() {
            true => Vec::new(),
            false => self.mutators().into_iter().map(|(_, it)| it).collect(),
        };
        Expansions {
            templates,
            mutators,
        }
    }

    fn expansion(&mut self, document: &Document) -> Option<Expansion> {
        let spec: Spec = self.read(document, "spec")?;
        self.warn_of_unknown(document, "spec", spec.unknown.keys());
        self.check_apply_to(document, &spec.apply_to);
        let GroupVersionKind {
            group,
            version,
            kind,
        } = spec.generated;
        for (key, is_missing) in [
            ("templateSource", spec.template_source.is_empty()),
            ("generatedGVK", version.is_empty() || kind.is_empty()),
        ] {
            if is_missing {
                self.refuse(document, &format!("spec.{key}"), "a value is required");
            }
        }
        Some(Expansion {
            name: document.name().to_owned(),
            apply_to: spec.apply_to,
            template_source: spec.template_source,
            generates: [group, version, kind],
            mode: match spec.enforcement_action {
                Action::Unset => None,
                action => action.mode(),
            },
        })
    }
}

fn generated_kind(expansion: &Expansion) -> [&str; 3] {
    expansion.generates.each_ref().map(String::as_str)
}

/// The templates that generate a wanted kind, directly or through other templates.
fn leading_to(all: &[Expansion], is_wanted: impl Fn([&str; 3]) -> bool) -> Vec<Expansion> {
    let mut found = Vec::<Expansion>::new();
    loop {
        let is_needed = |it: &&Expansion| {
            let kind = generated_kind(it);
            is_wanted(kind) || found.iter().any(|next| next.applies_to(kind))
        };
        let needed = Vec::from_iter(all.iter().filter(is_needed).cloned());
        if needed.len() == found.len() {
            return needed;
        }
        found = needed;
    }
}

/// The templates and mutators of `all` that matter to a constraint with these criteria.
pub fn for_constraint(all: &Expansions, criteria: &Criteria) -> Expansions {
    let may_match = |criteria: &Criteria, [group, _, kind]: [&str; 3]| {
        criteria.has_source(Source::Generated) && criteria.has_kind(group, kind)
    };
    let templates = leading_to(&all.templates, |kind| may_match(criteria, kind));
    let may_apply = |mutator: &&Mutator| {
        templates.iter().map(generated_kind).any(|kind| {
            let applies =
                mutator.apply_to.is_empty() || mutator.apply_to.iter().any(|it| it.has(kind));
            applies && may_match(&mutator.criteria, kind)
        })
    };
    let mutators = all.mutators.iter().filter(may_apply).cloned().collect();
    Expansions {
        templates,
        mutators,
    }
}

//! What a policy's annotations say it is for.

use std::collections::HashMap;

use admission_compiler::policies::Policies;
use admission_policy::Phase;

use crate::report::{About, PolicyRule};

/// As Kyverno's library and Gatekeeper's write them.
const TITLES: [&str; 2] = ["policies.kyverno.io/title", "metadata.gatekeeper.sh/title"];
const DESCRIPTIONS: [&str; 2] = ["policies.kyverno.io/description", "description"];

pub struct Titles {
    policies: Policies,
    /// By the rule's full name.
    known: HashMap<String, About>,
}

impl Titles {
    pub fn new(policies: Policies) -> Self {
        let known = HashMap::new();
        Self { policies, known }
    }

    pub fn add_to(&mut self, rule: &mut PolicyRule) {
        let known = self.known.entry(rule.full_name.clone());
        rule.about = known
            .or_insert_with_key(|name| about(&self.policies, name).unwrap_or_default())
            .clone();
    }
}

/// The policy's own document comes first. A constraint's title is usually on its template.
fn about(policies: &Policies, name: &str) -> Option<About> {
    let mut rules = Phase::ADMISSION
        .into_iter()
        .flat_map(|it| policies.set(it).rules());
    let rule = rules.find(|it| it.name == name)?;
    let documents = policies.documents_of(rule);
    let is_own = |it: &&serde_json::Value| it["kind"] == rule.name.kind();
    let defines_its_kind =
        |it: &&serde_json::Value| it["spec"]["crd"]["spec"]["names"]["kind"] == rule.name.kind();
    let all = documents.as_object()?.values();
    let sources = Vec::from_iter(
        all.clone()
            .filter(is_own)
            .chain(all.filter(defines_its_kind)),
    );
    let annotation = |keys: [&str; 2]| {
        let mut values = sources
            .iter()
            .flat_map(|it| keys.map(|key| &it["metadata"]["annotations"][key]));
        let words = values.find_map(|it| it.as_str())?.split_whitespace();
        Some(Vec::from_iter(words).join(" "))
    };
    Some(About {
        title: annotation(TITLES),
        description: annotation(DESCRIPTIONS),
    })
}

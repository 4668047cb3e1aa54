//! A team's policies. This is what a bundle holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use admission::{AllowedSecrets, Mode, Origin, RuleName, SettingsError};
use admission_patch::Schemas;
use serde::{Deserialize, Serialize};

use crate::document::Diagnostic;
use crate::parameters::Parameter;
use crate::rule::Rule;

/// The `modes` setting: a mode for each glob of policies or of rules.
pub type Modes = BTreeMap<String, Mode>;

/// All of a team's policies, with their rules of one [`Phase`](crate::Phase).
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct PolicySet {
    /// The policies, in the order of their names. Those that [repeat](Rule::repeats) come last.
    pub policies: Vec<Policy>,
    /// The objects that their bindings take as parameters.
    pub parameters: Vec<Parameter>,
    /// The schemas of the custom kinds that they merge into.
    #[serde(default, skip_serializing_if = "Schemas::is_empty")]
    pub schemas: Schemas,
    /// For the key of each validating webhook entry, a digest of the bindings that are on it.
    pub entries: BTreeMap<String, String>,
}

/// One policy, in any language.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Policy {
    /// Its kind, namespace and name, which no other in the set has.
    pub name: RuleName,
    /// Where it was written.
    #[serde(skip)]
    pub origin: Origin,
    /// Its rules, in the order in which they run.
    pub rules: Vec<Rule>,
}

/// Refuses the rules that look up Secrets, if `allowed` has none that they could find.
pub fn check_secrets<'p>(
    policies: impl IntoIterator<Item = &'p Policy>,
    allowed: &AllowedSecrets,
) -> Result<(), SettingsError> {
    let mut problems = BTreeSet::new();
    for policy in policies {
        for rule in &policy.rules {
            let mut for_roles = rule.background.iter().flat_map(|it| &it.role_rules);
            if for_roles.any(|it| it.is_for("", "secrets")) && !allowed.allows("", "") {
                let problem = format!(
                    "{}, at {}, writes a role for Secrets, and must hold all that it hands out: list */* under this key of the settings, or apply a ClusterRole yourself and generate a RoleBinding to it",
                    rule.name, policy.origin
                );
                problems.insert(problem);
            }
            let mut lookups = rule.needs.lookups.iter();
            if let Some(lookup) = lookups.find(|it| allowed.narrow((*it).clone()).is_empty()) {
                let (origin, rule) = (&policy.origin, &rule.name);
                let name = if lookup.verb == "list" { "*" } else { "NAME" };
                let problem = format!(
                    "{rule}, at {origin}, needs to {lookup}: list those that it may read under this key of the settings, as NAMESPACE/{name}"
                );
                problems.insert(problem);
            }
        }
    }
    match problems.is_empty() {
        true => Ok(()),
        false => Err(SettingsError::new(
            "allowSecrets",
            Vec::from_iter(problems).join("\n  "),
        )),
    }
}

impl PolicySet {
    /// The rules of all its policies.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.policies.iter().flat_map(|it| &it.rules)
    }

    /// [`Policy::set_modes`], for each policy.
    pub fn set_modes(&mut self, modes: &Modes) {
        self.policies.iter_mut().for_each(|it| it.set_modes(modes));
    }

    /// Applies the `extraOperations` setting to policies that were loaded, and gives warnings.
    pub fn add_operations(&mut self, operations: &[&str]) -> BTreeSet<Diagnostic> {
        let rules = self.policies.iter_mut().flat_map(|it| &mut it.rules);
        let warnings = rules.map(|it| {
            it.program
                .loaded()
                .add_operations(&mut it.matches, operations)
        });
        warnings.flatten().collect()
    }

    /// The globs that match no policy, and so are probably mistakes.
    pub fn idle_globs<'a>(&self, modes: &'a Modes) -> Vec<&'a str> {
        let is_idle = |glob: &&str| !self.rules().any(|it| it.name.is_selected_by(glob));
        modes.keys().map(String::as_str).filter(is_idle).collect()
    }
}

impl Policy {
    /// Gives each rule the mode of the most specific glob that selects it: one that names a rule,
    /// then the one with the most literal characters, the fewest wildcards, and the strictest.
    pub fn set_modes(&mut self, modes: &Modes) {
        let specificity = |(glob, mode): &(&String, &Mode)| {
            let wildcards = glob.matches(['*', '?']).count();
            let literals = (glob.len() - wildcards, Reverse(wildcards));
            (glob.contains('/'), literals, mode.strictness())
        };
        for Rule { name, bindings, .. } in &mut self.rules {
            let matching = modes.iter().filter(|(glob, _)| name.is_selected_by(glob));
            if let Some((_, mode)) = matching.max_by_key(specificity) {
                for binding in bindings {
                    (binding.mode, binding.is_mode_from_settings) = (*mode, true);
                }
            }
        }
    }
}

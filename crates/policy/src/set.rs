//! A team's policies. This is what a bundle holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use admission::{Mode, Origin};
use admission_patch::Schemas;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::parameters::Parameter;
use crate::rule::{Binding, Rule};

/// The `modes` setting: a mode for each glob of policies' names.
pub type Modes = BTreeMap<String, Mode>;

/// All of a team's policies, with their rules of one [`Phase`](crate::Phase).
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct PolicySet {
    /// The policies, in the order of their names.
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
    /// The `kind` that it was written as.
    pub kind: String,
    /// Its name, which no other in the set has. Modes, exemptions and results go by it.
    pub name: String,
    /// Where it was written.
    #[serde(skip)]
    pub origin: Origin,
    /// Its rules, in the order in which they run.
    pub rules: Vec<Rule>,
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

    /// The globs that match no policy, and so are probably mistakes.
    pub fn idle_globs<'a>(&self, modes: &'a Modes) -> Vec<&'a str> {
        let is_idle = |glob: &&str| !self.policies.iter().any(|it| matches(glob, &it.name));
        modes.keys().map(String::as_str).filter(is_idle).collect()
    }
}

impl Policy {
    /// Gives it the mode of the most specific glob that matches its name: the one with
    /// the most literal characters, then the fewest wildcards, and then the strictest.
    pub fn set_modes(&mut self, modes: &Modes) {
        let specificity = |(glob, mode): &(&String, &Mode)| {
            let wildcards = glob.matches(['*', '?']).count();
            (
                glob.len() - wildcards,
                Reverse(wildcards),
                mode.strictness(),
            )
        };
        let matching = modes.iter().filter(|(glob, _)| matches(glob, &self.name));
        if let Some((_, mode)) = matching.max_by_key(specificity) {
            let bindings = self.rules.iter_mut().flat_map(|it| &mut it.bindings);
            bindings.for_each(|binding| binding.mode = *mode);
        }
    }

    /// The bindings of its rules that run on writes.
    pub fn admitting(&self) -> impl Iterator<Item = (&Rule, &Binding)> {
        let rules = self.rules.iter().filter(|rule| rule.runs_on_writes);
        rules.flat_map(|rule| rule.bindings.iter().map(move |binding| (rule, binding)))
    }

    /// Whether it can refuse or change a write, as long as the mode is `deny`.
    pub fn denies(&self) -> bool {
        self.admitting().any(|(_, it)| it.mode == Mode::Deny)
    }

    /// [`Rule::sensitive_resources`], for all of its rules.
    pub fn sensitive_resources(&self) -> [Vec<&'static str>; 2] {
        [0, 1].map(|side| {
            let each = self.rules.iter().map(Rule::sensitive_resources);
            Vec::from_iter(BTreeSet::from_iter(each.flat_map(|it| it[side].clone())))
        })
    }
}

fn matches(glob: &str, name: &str) -> bool {
    WildMatch::new(glob).matches(name)
}

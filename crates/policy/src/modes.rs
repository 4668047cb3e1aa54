//! The `modes` setting, which replaces policies' own actions.

use std::collections::BTreeMap;

use admission::Mode;
use wildmatch::WildMatch;

use crate::PolicySet;

/// A mode for each glob of policies' names.
pub type Modes = BTreeMap<String, Mode>;

impl PolicySet {
    /// Gives each policy the mode of the most specific glob that matches its name: the one with
    /// the most literal characters, then the fewest wildcards, and then the strictest.
    pub fn set_modes(&mut self, modes: &Modes) {
        let specificity = |(glob, mode): &(&String, &Mode)| {
            let wildcards = glob.matches(['*', '?']).count();
            (
                glob.len() - wildcards,
                std::cmp::Reverse(wildcards),
                mode.strictness(),
            )
        };
        for policy in &mut self.policies {
            let matching = modes.iter().filter(|(glob, _)| matches(glob, &policy.name));
            if let Some((_, mode)) = matching.max_by_key(specificity) {
                (policy.bindings.iter_mut()).for_each(|binding| binding.mode = *mode);
            }
        }
    }

    /// The globs that match no policy, and so are probably mistakes.
    pub fn idle_globs<'a>(&self, modes: &'a Modes) -> Vec<&'a str> {
        let is_idle = |glob: &&str| !self.policies.iter().any(|it| matches(glob, &it.name));
        modes.keys().map(String::as_str).filter(is_idle).collect()
    }
}

fn matches(glob: &str, name: &str) -> bool {
    WildMatch::new(glob).matches(name)
}

//! Every webhook that this release has. The settings say which of them are installed.

pub use admission::{Hook, Lookups};
pub use admission_policy::Phase;

/// In the order in which commands show them.
pub static ALL: &[Hook] = &[
    nodemaintenance_validate::HOOK,
    neoset_mutate::HOOK,
    neoset_validate::HOOK,
    deployment_mutate::HOOK,
    deployment_validate::HOOK,
    policy_mutate::HOOK,
    policy_validate::HOOK,
    admission_engine::BACKGROUND,
];

/// The CRD of a webhook's kind, which may live with another webhook for that kind.
pub fn crd_of(hook: &Hook) -> Option<&'static str> {
    let kind = |hook: &Hook| (hook.spec.group, hook.spec.kind);
    ALL.iter()
        .filter(|other| kind(other) == kind(hook))
        .find_map(|other| other.crd)
}

/// Those that are `named`, or with none, all.
pub fn chosen(named: &[&Hook]) -> Vec<&'static Hook> {
    ALL.iter()
        .filter(|hook| named.is_empty() || named.contains(hook))
        .collect()
}

/// The one that runs users' own policies of a phase.
pub fn for_policies(phase: Phase) -> &'static Hook {
    ALL.iter()
        .find(|hook| phase_of(hook) == Some(phase))
        .expect("each phase has a function")
}

/// That of the policies that it runs, if it runs any.
pub fn phase_of(hook: &Hook) -> Option<Phase> {
    match *hook == admission_engine::BACKGROUND {
        true => Some(Phase::Background),
        false => hook.takes_policies.then(|| hook.spec.role.into()),
    }
}

/// The names of all the functions.
pub fn functions() -> Vec<&'static str> {
    ALL.iter().map(Hook::function).collect()
}

/// The function of this name.
pub fn named(function: &str) -> Option<&'static Hook> {
    ALL.iter().find(|hook| hook.function() == function)
}

/// The webhook at a URL path, which may end in a secret.
pub fn at_path(path: &str) -> Option<&'static Hook> {
    ALL.iter().find(|hook| {
        let rest = path.strip_prefix(hook.spec.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

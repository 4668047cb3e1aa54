//! When a rule runs.

use admission::Role;
use serde::{Deserialize, Serialize};

/// When in admission a rule runs. Each phase has its own function, bundle and names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    /// It may change the object.
    Mutate,
    /// It may deny the request.
    Validate,
}

impl Phase {
    /// In their order.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// The `kind` of a policy that the API server runs.
    pub const fn policy_kind(self) -> &'static str {
        match self {
            Self::Mutate => "MutatingAdmissionPolicy",
            Self::Validate => "ValidatingAdmissionPolicy",
        }
    }

    /// The `kind` of such a policy's binding.
    pub const fn binding_kind(self) -> &'static str {
        match self {
            Self::Mutate => "MutatingAdmissionPolicyBinding",
            Self::Validate => "ValidatingAdmissionPolicyBinding",
        }
    }

    /// The one that it is not.
    pub fn other(self) -> Self {
        match self {
            Self::Mutate => Self::Validate,
            Self::Validate => Self::Mutate,
        }
    }
}

impl From<Role> for Phase {
    fn from(role: Role) -> Self {
        match role {
            Role::Mutate { .. } => Self::Mutate,
            Role::Validate => Self::Validate,
        }
    }
}

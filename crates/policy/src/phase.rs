//! When a rule runs.

use admission::Role;
use serde::{Deserialize, Serialize};

/// When a rule runs. Each phase has its own function, bundle and names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    /// It may change the object.
    Mutate,
    /// It may deny the request.
    Validate,
    /// It runs once a write is stored, or on a schedule, and writes to the cluster itself.
    Background,
}

impl Phase {
    /// Those of admission, in their order.
    pub const ADMISSION: [Self; 2] = [Self::Mutate, Self::Validate];
    /// Those of admission, and then the background.
    pub const ALL: [Self; 3] = [Self::Mutate, Self::Validate, Self::Background];

    /// The `kind` of a policy that the API server runs. It runs none in the background.
    pub const fn policy_kind(self) -> &'static str {
        match self {
            Self::Mutate => "MutatingAdmissionPolicy",
            Self::Validate => "ValidatingAdmissionPolicy",
            Self::Background => "",
        }
    }

    /// The `kind` of such a policy's binding.
    pub const fn binding_kind(self) -> &'static str {
        match self {
            Self::Mutate => "MutatingAdmissionPolicyBinding",
            Self::Validate => "ValidatingAdmissionPolicyBinding",
            Self::Background => "",
        }
    }

    /// The other phase of admission. The background has none but itself.
    pub fn other(self) -> Self {
        match self {
            Self::Mutate => Self::Validate,
            Self::Validate => Self::Mutate,
            Self::Background => Self::Background,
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

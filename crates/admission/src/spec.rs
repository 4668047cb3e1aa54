//! A webhook's names, its kind, its role and its timeout.

/// The one statement of a webhook's names, rules and timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookSpec {
    /// The name of the binary, and of the settings section.
    pub function: &'static str,
    /// The name that the API server knows it by.
    pub name: &'static str,
    /// The URL path.
    pub path: &'static str,
    /// Whether it patches or denies.
    pub role: Role,
    /// The API group. It is empty for the core group.
    pub group: &'static str,
    /// The API version.
    pub version: &'static str,
    /// The kind. It is `*` for a [`DynWebhook`] whose settings name the kinds.
    pub kind: &'static str,
    /// The resource: the kind's lower-case plural.
    pub resource: &'static str,
    /// Whether it also evaluates the `scale` subresource.
    pub scale: bool,
    /// Whether the kind is namespaced.
    pub namespaced: bool,
    /// How long the API server waits.
    pub timeout_seconds: u8,
    /// What only a setting that names this webhook may relax.
    pub guard: Guard,
}

impl WebhookSpec {
    /// Whether it is for the one kind that it names.
    pub fn has_one_kind(&self) -> bool {
        self.kind != "*"
    }

    /// The kind's `apiVersion`, such as `apps/v1`, or `v1` in the core group.
    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }
}

/// The phase of admission that a webhook runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It patches.
    Mutate {
        /// Whether it runs again after a later mutator's change.
        reinvoke: bool,
    },
    /// It denies.
    Validate,
}

/// What a general mode or exemption must leave in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// General settings relax all of it.
    Nothing,
    /// The violations marked with [`Violation::immutability`](crate::Violation::immutability).
    Immutability,
    /// Every violation and the patch.
    Everything,
}

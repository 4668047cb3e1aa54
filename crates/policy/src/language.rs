//! How a language turns files into policies.

use crate::document::{Diagnostic, Document};
use crate::phase::Phase;
use crate::set::PolicySet;

/// One policy language.
pub trait Language {
    /// The kinds that it loads. Any other policy kind is refused.
    fn kinds(&self) -> Vec<Kind>;

    /// Its policies among `documents`, with their rules of one phase. `documents` are in the order
    /// of their names, and include those of other languages.
    ///
    /// The diagnostics are every reason why one of its policies cannot be honoured. If there is any,
    /// the policies may be incomplete, and are only good for finding more problems.
    fn load(
        &self,
        documents: &[Document],
        purpose: Purpose,
        phase: Phase,
    ) -> (Loaded, Vec<Diagnostic>);
}

/// A kind that a language loads.
pub struct Kind {
    /// Its API group.
    pub group: &'static str,
    /// Its name, or `*` for every kind of the group.
    pub name: &'static str,
    /// What its objects are.
    pub role: Role,
}

/// What the objects of a [`Kind`] are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// They hold rules.
    Policy,
    /// They put a policy to use.
    Binding,
    /// They let requests through a policy.
    Exception,
}

/// What the policies are loaded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To evaluate writes, or to tell what would become of them.
    Enforce,
    /// The same, for those that are deployed, which an earlier release may have accepted.
    Stored,
    /// For their own tests, which bring their Namespaces and need no bindings.
    Test,
}

/// What loading made of some documents.
#[derive(Clone, Default)]
pub struct Loaded {
    /// The policies.
    pub set: PolicySet,
    /// The documents that they were made from.
    pub sources: Vec<Document>,
    /// What is probably a mistake.
    pub warnings: Vec<Diagnostic>,
}

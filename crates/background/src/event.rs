//! What the worker tells its caller, for logs, metrics and `admitctl reconcile`.

use admission::RuleName;

use crate::object::Reference;

/// One thing that a rule did, or did not do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    /// The rule.
    pub rule: RuleName,
    /// The trigger, if there is one.
    pub trigger: Option<Reference>,
    /// The object that was to be written, if that is known.
    pub object: Option<Reference>,
    /// What came of it. In a dry run, it is what would have.
    pub outcome: Outcome,
}

/// What came of a rule's work on one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// It was created.
    Created,
    /// It was changed.
    Updated,
    /// It was deleted.
    Deleted,
    /// It was there with the rule's labels, and is now in the record.
    Adopted,
    /// It was left alone on purpose, for this reason.
    Skipped(String),
    /// It failed for this reason, and will be tried again.
    Failed(String),
    /// A sweep would have deleted this many generated objects, which is more than `maxDeletions`.
    DeletionsHeld(usize),
    /// A scan has had this many results of one name, or has done this to so many reports.
    Counted(&'static str, usize),
}

impl Outcome {
    /// One word for logs and metrics.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
            Self::Adopted => "adopted",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
            Self::DeletionsHeld(_) => "held",
            Self::Counted(name, _) => name,
        }
    }

    /// How many outcomes of that name it stands for.
    pub fn count(&self) -> usize {
        match self {
            Self::Counted(_, count) => *count,
            _ => 1,
        }
    }

    /// Why it came about, where the name does not say.
    pub fn message(&self) -> Option<String> {
        match self {
            Self::Skipped(why) | Self::Failed(why) => Some(why.clone()),
            Self::DeletionsHeld(count) => Some(format!(
                "it would delete {count} generated objects, so it deletes none: if that is \
                 right, raise policy-background.maxDeletions in the settings"
            )),
            _ => None,
        }
    }
}

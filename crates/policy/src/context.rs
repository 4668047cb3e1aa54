//! What an evaluation is given beside the request.

use std::time::Instant;

use admission::KnownObjects;
use jiff::Timestamp;

use crate::entry::Entry;
use crate::lookups::Answers;
use crate::matching::Labels;

/// What an evaluation is given beside the request.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// Why the request is evaluated.
    pub trigger: Trigger,
    /// The webhook entry that an API server called. admitctl has none, and evaluates every binding.
    pub entry: Option<&'a Entry>,
    /// The rules that `admitctl disable` has turned off, each by its object name.
    pub disabled: &'a [&'a str],
    /// The labels of the request's Namespace, if they are known.
    pub namespace_labels: Option<&'a Labels>,
    /// What lookups find before they ask a cluster.
    pub objects: Option<&'a KnownObjects>,
    /// The results of the lookups so far.
    pub answers: &'a Answers,
    /// The time of the request.
    pub now: Timestamp,
    /// When evaluation must stop.
    pub deadline: Instant,
}

/// Why a request is evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// It is a write, or stands for one.
    Write,
    /// Its object is stored already.
    Audit,
    /// It is a policy's own test, from which nothing is left out.
    Test,
}

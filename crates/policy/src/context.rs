//! What an evaluation is given beside the request.

use std::collections::BTreeMap;
use std::time::Instant;

use admission::{AllowedSecrets, KnownObjects, ModeOf, Raw, RuleName};
use admission_image::ImageAnswers;
use admission_value::Value;
use jiff::Timestamp;
use serde_json::value::RawValue;

use crate::entry::Entry;
use crate::lookups::Answers;
use crate::matching::Labels;

/// What an evaluation is given beside the request.
#[derive(Clone, Copy)]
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
    /// The Secrets that lookups may find. In a test, they may find any.
    pub allowed_secrets: &'a AllowedSecrets,
    /// What a test gives in place of the rules' own variables.
    pub test_values: Option<&'a TestValues>,
    /// The results of the lookups so far.
    pub answers: &'a Answers,
    /// The same, for the lookups in registries.
    pub image_answers: &'a ImageAnswers,
    /// The strictest mode that the settings leave to each rule.
    pub ceiling_of: ModeOf<'a>,
    /// The time of the request.
    pub now: Timestamp,
    /// When evaluation must stop.
    pub deadline: Instant,
}

/// For each rule, a JSON object of variables by name.
pub type TestValues = BTreeMap<RuleName, Box<RawValue>>;

impl<'a> Context<'a> {
    /// The variables that a test gives to this rule, as a map. It is null outside tests.
    pub fn test_values_of(&self, rule: &RuleName) -> Value<'a> {
        let json = self.test_values.and_then(|it| it.get(rule));
        json.map_or(Value::Null, |json| Raw::from(&**json).into())
    }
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

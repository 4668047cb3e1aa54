//! The answer to a request, with everything that a log line or a report says about it.

mod warnings;

use std::collections::BTreeMap;

use crate::evaluation::MOST_VIOLATIONS;
use crate::status::Status;
use crate::{
    Evaluation, Mode, Outcome, PatchOperation, Request, ResultKind, RuleName, RuleResult,
    Violation, WebhookSpec,
};

/// The answer to a request.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// The new violations, then the existing ones, each up to a cap, and then all other results.
    pub results: Vec<RuleResult>,
    /// How many violations there are beyond those in `results`.
    pub omitted: usize,
    /// The warnings for the user, within the API server's limits.
    pub warnings: Vec<String>,
    /// The patch to apply. It is empty if there is none.
    pub patch: Vec<PatchOperation>,
    /// The patch that `warn` or `audit` mode held back.
    pub unapplied_patch: Vec<PatchOperation>,
    /// The mode that decided: the strictest, where the violations' modes differ.
    pub mode: Mode,
    /// The reason of the exemption that was used.
    pub exemption: Option<String>,
    /// Policies' own entries for the audit log.
    pub(crate) annotations: Vec<(String, String)>,
    /// The denial, whether or not the mode lets it stand.
    pub(crate) status: Option<Status>,
}

/// What happens to the write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It goes ahead as it is.
    Allow,
    /// It goes ahead, changed.
    Patch,
    /// It is refused.
    Deny,
}

impl Decision {
    /// `failures` are the new violations that no exemption covers, and `rest` is all else.
    pub(crate) fn new(
        mut failures: Vec<(Violation, Mode)>,
        rest: Evaluation,
        mode: Mode,
        webhook: &WebhookSpec,
        request: &Request<'_>,
    ) -> Self {
        let deciding = (failures.iter()).filter(|(_, own)| mode != Mode::Deny || *own == mode);
        let status = Status::of(deciding.map(|(violation, _)| violation), webhook, request);
        let (patch, unapplied_patch) = match mode {
            Mode::Deny if status.is_some() => (Vec::new(), Vec::new()),
            _ if rest.patch.is_empty() => rest.policy_patches,
            Mode::Deny => (rest.patch, Vec::new()),
            Mode::Warn | Mode::Audit => (Vec::new(), rest.patch),
        };
        let mut existing = Vec::from_iter(rest.existing.into_iter().map(|it| (it, Mode::Warn)));
        let omitted = [cut(&mut failures), cut(&mut existing)].concat();
        let result = |outcome: fn(Violation) -> Outcome| {
            move |(it, mode): (Violation, Mode)| RuleResult::new(it.rule.clone(), outcome(it), mode)
        };
        let results = (failures.into_iter().map(result(Outcome::Fail)))
            .chain(existing.into_iter().map(result(Outcome::Existing)))
            .chain(rest.others);
        let mut decision = Self {
            results: results.collect(),
            omitted: omitted.iter().map(|(count, _)| count).sum(),
            patch,
            unapplied_patch,
            mode,
            annotations: rest.annotations,
            status,
            ..Self::default()
        };
        let omitted_warnings = omitted.iter().filter(|(_, mode)| *mode == Mode::Warn);
        let omitted_warnings = omitted_warnings.map(|(count, _)| count).sum();
        decision.warnings = warnings::of(&decision, omitted_warnings, rest.advice);
        decision
    }

    /// The violations among its results, new and existing.
    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.results.iter().filter_map(RuleResult::violation)
    }

    /// Each rule that could not be evaluated, with what it lacked.
    pub fn unchecked(&self) -> impl Iterator<Item = (String, &str)> {
        self.results.iter().filter_map(|it| match &it.outcome {
            Outcome::NotChecked(why) => Some((it.rule.to_string(), why.as_str())),
            _ => None,
        })
    }

    /// The worst result of each rule of a user's policy, unless that is better than `at_least`.
    pub fn worst_results(&self, at_least: ResultKind) -> BTreeMap<&RuleName, ResultKind> {
        let mut worst = BTreeMap::new();
        let results = self.results.iter().filter(|it| it.is_of_a_policy());
        for result in results.filter(|it| it.kind() >= at_least) {
            let known = worst.entry(&result.rule).or_insert(at_least);
            *known = result.kind().max(*known);
        }
        worst
    }

    /// The results of the policies that changed the object, or would have.
    pub(crate) fn mutations(&self) -> impl Iterator<Item = &RuleResult> {
        (self.results.iter()).filter(|it| matches!(it.outcome, Outcome::Patch))
    }

    /// Whether the write goes ahead.
    pub fn is_allowed(&self) -> bool {
        self.denial().is_none()
    }

    /// What happens to the write.
    pub fn verdict(&self) -> Verdict {
        match self.denial() {
            Some(_) => Verdict::Deny,
            None if self.patch.is_empty() => Verdict::Allow,
            None => Verdict::Patch,
        }
    }

    /// What `deny` mode would have done instead.
    pub fn would_be(&self) -> Option<Verdict> {
        match self.status {
            Some(_) if self.is_allowed() => Some(Verdict::Deny),
            _ => (!self.unapplied_patch.is_empty()).then_some(Verdict::Patch),
        }
    }

    /// The denial's status code.
    pub fn code(&self) -> Option<u16> {
        self.denial().map(|status| status.code)
    }

    /// The denial's message.
    pub fn message(&self) -> Option<&str> {
        self.denial().map(|status| status.message.as_str())
    }

    /// The name of each rule that failed, and of each policy that made a change, once.
    pub fn rules(&self) -> Vec<&str> {
        let mut rules = Vec::new();
        let failed = self.violations().map(|violation| violation.rule.name());
        for rule in failed.chain(self.mutations().map(|it| it.rule.name())) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// Where policies changed the object or would have. The values may be secrets.
    pub fn mutated_paths(&self) -> Option<Vec<&str>> {
        let operations = self.patch.iter().chain(&self.unapplied_patch);
        self.mutations()
            .next()
            .map(|_| operations.map(|it| it.path.as_str()).collect())
    }

    pub(crate) fn unapplied_paths(&self) -> Vec<&str> {
        self.unapplied_patch
            .iter()
            .map(|it| it.path.as_str())
            .collect()
    }

    pub(crate) fn denial(&self) -> Option<&Status> {
        self.status.as_ref().filter(|_| self.mode == Mode::Deny)
    }
}

/// Takes out the violations that are past the cap, the most lenient first, and gives how many
/// violations of which mode are not listed.
fn cut(listed: &mut Vec<(Violation, Mode)>) -> Vec<(usize, Mode)> {
    if listed.len() > MOST_VIOLATIONS {
        listed.sort_by_key(|(_, mode)| std::cmp::Reverse(mode.strictness()));
    }
    let past_the_cap = listed.split_off(listed.len().min(MOST_VIOLATIONS));
    let only_counted =
        (listed.iter_mut()).map(|(it, mode)| (std::mem::replace(&mut it.stands_for, 1) - 1, *mode));
    let past_the_cap = past_the_cap.iter().map(|(it, mode)| (it.stands_for, *mode));
    only_counted.chain(past_the_cap).collect()
}

impl Verdict {
    /// The verdict as the log line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Patch => "patch",
            Self::Deny => "deny",
        }
    }
}

//! The answer to a request, with everything that a log line or a report says about it.

use crate::evaluation::MOST_VIOLATIONS;
use crate::status::Status;
use crate::{Evaluation, Mode, PatchOperation, Registration, Request, Violation, warnings};

/// The answer to a request.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// Every violation, up to a cap, and what became of it.
    pub findings: Vec<Finding>,
    /// How many violations there are beyond `findings`.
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
    /// Each rule that could not be judged, with what it lacked.
    pub unchecked: Vec<(&'static str, String)>,
    /// Policies' own entries for the audit log.
    pub(crate) annotations: Vec<(String, String)>,
    /// The policies that changed the object or would have, with their modes.
    pub(crate) mutators: Vec<(&'static str, Mode)>,
    /// The denial, whether or not the mode lets it stand.
    pub(crate) status: Option<Status>,
}

/// A violation, and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub violation: Violation,
    /// What became of it.
    pub outcome: Outcome,
    pub(crate) mode: Mode,
}

/// What became of a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It denied the request.
    Denied,
    /// It would have, but for `warn` or `audit` mode.
    WouldDeny,
    /// The stored object has it too, so it is only a warning.
    Existing,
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
    /// `findings` are the new violations that no exemption lifted, and `rest` is all else.
    pub(crate) fn new(
        mut findings: Vec<Finding>,
        rest: Evaluation,
        mode: Mode,
        webhook: &Registration,
        request: &Request<'_>,
    ) -> Self {
        let deciding = findings
            .iter()
            .filter(|finding| mode != Mode::Deny || finding.mode == mode);
        let status = Status::of(deciding.map(|finding| &finding.violation), webhook, request);
        let (patch, unapplied_patch) = match mode {
            Mode::Deny if status.is_some() => (Vec::new(), Vec::new()),
            _ if rest.patch.is_empty() => (rest.mutation.patch, rest.mutation.withheld),
            Mode::Deny => (rest.patch, Vec::new()),
            Mode::Warn | Mode::Audit => (Vec::new(), rest.patch),
        };
        let outcome = Outcome::Existing;
        let existing = rest.existing.into_iter();
        let mut existing = existing
            .map(|violation| Finding {
                violation,
                outcome,
                mode,
            })
            .collect();
        let omitted = [cut(&mut findings), cut(&mut existing)];
        findings.append(&mut existing);
        let mut decision = Self {
            findings,
            omitted: omitted
                .iter()
                .flatten()
                .map(|each| each.violation.stands_for)
                .sum(),
            warnings: Vec::new(),
            patch,
            unapplied_patch,
            mode,
            exemption: rest.exemption,
            unchecked: rest.unchecked,
            annotations: rest.annotations,
            mutators: rest
                .mutation
                .policies
                .into_iter()
                .filter_map(|(name, mode)| Some((name, mode?)))
                .collect(),
            status,
        };
        decision.warnings = warnings::of(&decision, omitted.iter().flatten(), rest.advice);
        decision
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
    pub fn rules(&self) -> Vec<&'static str> {
        let mut rules = Vec::new();
        let failed = self.findings.iter().map(|finding| finding.violation.rule);
        for rule in failed.chain(self.mutators.iter().map(|(name, _)| *name)) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// Where policies changed the object or would have. The values may be secrets.
    pub fn mutated_paths(&self) -> Option<Vec<&str>> {
        let operations = self.patch.iter().chain(&self.unapplied_patch);
        (!self.mutators.is_empty()).then(|| operations.map(|it| it.path.as_str()).collect())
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

/// Takes out those that are past the cap, the most lenient first, and those that were only counted.
fn cut(findings: &mut Vec<Finding>) -> Vec<Finding> {
    if findings.len() > MOST_VIOLATIONS {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.mode.strictness()));
    }
    let mut omitted = findings.split_off(findings.len().min(MOST_VIOLATIONS));
    for finding in findings
        .iter_mut()
        .filter(|each| each.violation.stands_for > 1)
    {
        let mut others = finding.clone();
        others.violation.stands_for -= 1;
        finding.violation.stands_for = 1;
        omitted.push(others);
    }
    omitted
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

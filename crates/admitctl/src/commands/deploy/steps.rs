//! The steps of a plan, in full or as a summary of one screen.

use std::collections::BTreeMap;
use std::fmt;

use admission_aws::write_step;

use crate::terminal::count;

/// With no more rules than this, or no more lines, a plan is always shown in full.
const FEW: usize = 20;
/// How many lines a summary shows of the steps of one kind, before it counts them.
const LINES_OF_A_KIND: usize = 2;
const NAMES_IN_A_LINE: usize = 3;

/// One step of the policies' part of a plan.
pub struct Step {
    pub kind: StepKind,
    /// The rule, the object or the permission that it is about.
    pub subject: String,
    pub text: String,
    pub details: Vec<String>,
}

/// The steps of one kind share a line of the summary. Some have the name of a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepKind {
    Use,
    ChangeSettings,
    /// A rule that is new in this place.
    Run(&'static str),
    Change,
    Stop,
    Send(&'static str),
    Grant(&'static str),
    Revoke,
    Apply,
    Delete,
    RemoveFunction,
}

/// Shows the steps of all phases.
pub struct Steps {
    pub steps: Vec<Step>,
    /// How many rules there are, changed or not.
    pub rules: usize,
    pub wants_details: bool,
}

impl Step {
    pub fn new(kind: StepKind, subject: impl ToString, text: String) -> Self {
        let (subject, details) = (subject.to_string(), Vec::new());
        Self {
            kind,
            subject,
            text,
            details,
        }
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write = |f: &mut fmt::Formatter<'_>, it: &Step| write_step(f, &it.text, &it.details);
        if self.wants_details || self.rules <= FEW || lines(&self.steps) <= FEW {
            return self.steps.iter().try_for_each(|it| write(f, it));
        }
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for step in &self.steps {
            by_kind.entry(step.kind).or_default().push(step);
        }
        for (kind, steps) in by_kind {
            if lines(steps.iter().copied()) <= LINES_OF_A_KIND {
                steps.iter().try_for_each(|it| write(f, it))?;
            } else {
                write_step(f, &summary(kind, &steps), &[])?;
            }
        }
        writeln!(
            f,
            "(that is a summary of {}: --details shows each)",
            count(self.steps.len(), "step")
        )
    }
}

fn lines<'a>(steps: impl IntoIterator<Item = &'a Step>) -> usize {
    steps.into_iter().map(|it| 1 + it.details.len()).sum()
}

/// What a function is newly sent or granted is always spelt out.
fn summary(kind: StepKind, steps: &[&Step]) -> String {
    let mut subjects = Vec::from_iter(steps.iter().map(|it| it.subject.as_str()));
    subjects.sort_unstable();
    subjects.dedup();
    let all = subjects.join(", ");
    let some = match subjects.split_at_checked(NAMES_IN_A_LINE) {
        Some((first, [_, ..])) => format!("{}, …", first.join(", ")),
        _ => all.clone(),
    };
    let counted = |noun| count(steps.len(), noun);
    match kind {
        StepKind::Use => format!("use {} exceptions and parameters: {some}", steps.len()),
        StepKind::ChangeSettings => format!("change the settings of {all}"),
        StepKind::Run(place) => format!("run {} in {place}", counted("new rule")),
        StepKind::Change => format!("change {}: {some}", counted("rule")),
        StepKind::Stop => format!("stop running {}: {some}", counted("rule")),
        StepKind::Send(function) => format!("send {all} to {function}"),
        StepKind::Grant(function) => format!("let {function} {all}"),
        StepKind::Revoke => format!("take back {}", counted("permission")),
        StepKind::Apply => format!("apply {}", counted("object")),
        StepKind::Delete => format!("delete {}: {some}", counted("object")),
        StepKind::RemoveFunction => format!("remove {all}, which no policy needs"),
    }
}

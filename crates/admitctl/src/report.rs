//! What `check` and `audit` found, written as it comes so that memory stays flat.

mod json;
mod junit;
mod policy;
mod sarif;
mod text;

use std::{fmt, io};

use admission::Origin;
use admission_background::scan::Results;
use admission_compiler::settings::ReportedAnnotations;
use admission_manifest::apiserver::kinds::Kind;
use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::Style;
use serde::Serialize;
use serde_json::Value;

use self::text::Text;
use crate::Exit;
use crate::terminal::{Stdout, count};

/// Any more are shown and counted, but not kept for the end of the report.
const MOST_PROBLEMS: usize = 10_000;

/// The result for one object.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    #[serde(skip)]
    pub uid: Option<String>,
    /// `None` when the object was not checked.
    pub allowed: Option<bool>,
    /// The denials, as kubectl would show them, or why the object was not checked.
    pub messages: Vec<String>,
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    /// What the mutators would set. It is no failure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// Why the rules did not apply, if they did not.
    pub exemption: Option<String>,
    /// In an audit, the result of each of policy-validate's rules.
    #[serde(skip)]
    pub results: Results,
}

/// One broken rule.
#[derive(Default, Serialize)]
pub struct Finding {
    /// `None` for a fault that the API server finds by itself.
    pub webhook: Option<&'static str>,
    pub rule: String,
    /// False where a mode, or the object's age, lets it pass.
    pub denies: bool,
    pub line: Option<usize>,
    /// It is empty for a policy, which evaluates the object as a whole.
    pub field: String,
    pub message: String,
    pub fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyRule>,
}

/// The rule of a policy that a finding is from.
#[derive(Serialize)]
pub struct PolicyRule {
    #[serde(flatten)]
    pub origin: Origin,
    /// The rule's own name.
    pub rule: String,
    /// As the settings name it.
    #[serde(skip)]
    pub full_name: String,
    #[serde(flatten)]
    pub about: About,
}

/// What a policy says of itself.
#[derive(Clone, Default, Serialize)]
pub struct About {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A field that a mutator would set or remove.
#[derive(Serialize)]
pub struct Change {
    pub webhook: &'static str,
    pub field: String,
    pub value: Value,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removes: bool,
}

/// Something that could not be read or asked.
#[derive(Serialize)]
pub struct Problem {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
}

impl Entry {
    pub fn new(kind: &Kind, namespace: Option<&str>, name: Option<&str>) -> Self {
        Self {
            api_version: kind.api_version(),
            kind: kind.name.clone(),
            namespace: namespace.map(str::to_owned),
            name: name.unwrap_or_default().to_owned(),
            ..Self::default()
        }
    }

    /// A denial stands, whatever else could not be checked.
    pub fn deny(&mut self, message: impl Into<String>) {
        if self.allowed.replace(false).is_none() {
            for why in std::mem::take(&mut self.messages) {
                self.leave_unchecked(why);
            }
        }
        self.messages.push(message.into());
    }

    /// As in the API server, a warning that several webhooks give is shown once.
    pub fn warn(&mut self, warning: impl Into<String>) {
        push_new(&mut self.warnings, warning.into());
    }

    pub fn leave_unchecked(&mut self, why: impl fmt::Display) {
        if self.allowed == Some(false) {
            self.warn(format!("not checked: {why}"));
        } else {
            self.allowed = None;
            push_new(&mut self.messages, why.to_string());
        }
    }

    pub fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|it| it.denies)
    }

    /// The warnings that say more than a finding or a message does.
    fn other_warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().filter(|warning| {
            let as_message = warning.replacen(" was not checked: ", ": ", 1);
            !self.messages.contains(&as_message)
                && !self.findings.iter().any(|it| it.is_repeated_by(warning))
        })
    }
}

fn push_new(texts: &mut Vec<String>, text: String) {
    if !texts.contains(&text) {
        texts.push(text);
    }
}

impl Finding {
    /// Its rule, as an exemption names it.
    pub fn full_name(&self) -> &str {
        self.policy.as_ref().map_or(&self.rule, |it| &it.full_name)
    }

    fn is_repeated_by(&self, warning: &str) -> bool {
        let has = |text: &str| warning.contains(text);
        // A policy's warning is cut short, and is on one line.
        let start = self.message.chars().take(32);
        let start = String::from_iter(start.take_while(|it| !it.is_control()));
        match self.policy {
            Some(_) => has(&self.rule) && has(&start),
            None => has(&self.field) && (has(&self.message) || has(&self.fix)),
        }
    }
}

impl Problem {
    pub fn new(file: Option<&str>, line: Option<usize>, message: impl fmt::Display) -> Self {
        Self {
            file: file.map(str::to_owned),
            line,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (message, rule) = (&self.message, self.full_name());
        match &self.policy {
            Some(it) => write!(f, "{message} (policy {rule}, at {})", it.origin),
            None => write!(f, "{}: {message}. Fix: {}", self.field, self.fix),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.removes {
            true => write!(f, "{} removes {}", self.webhook, self.field),
            false => write!(f, "{} sets {} to {}", self.webhook, self.field, self.value),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = location(self.file.as_deref(), self.line);
        write!(f, "{place}{}", self.message)
    }
}

/// `app.yaml:12: `, the form that editors follow.
fn location(file: Option<&str>, line: Option<usize>) -> String {
    match (file, line) {
        (Some(file), Some(line)) => format!("{file}:{line}: "),
        (Some(file), None) => format!("{file}: "),
        (None, _) => String::new(),
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub allowed: usize,
    pub denied: usize,
    pub not_checked: usize,
    /// Objects that a mutator would change, whatever their verdict.
    #[serde(skip_serializing_if = "is_zero")]
    pub would_change: usize,
    /// Documents that no webhook is for.
    pub skipped: usize,
    pub errors: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Totals {
    pub fn objects(&self) -> usize {
        self.allowed + self.denied + self.not_checked
    }

    pub fn exit(&self) -> Exit {
        Exit::of(self.denied, self.errors)
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (objects, allowed) = (count(self.objects(), "object"), self.allowed);
        write!(f, "{objects}: {allowed} allowed, {} denied", self.denied)?;
        if self.not_checked > 0 {
            write!(f, ", {} not checked", self.not_checked)?;
        }
        if self.would_change > 0 {
            write!(f, "; {} would change", self.would_change)?;
        }
        if self.skipped > 0 {
            write!(f, "; {} of other kinds skipped", self.skipped)?;
        }
        if self.errors > 0 {
            write!(f, "; {}", count(self.errors, "error"))?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
    #[value(alias = "policyreport")]
    PolicyReport,
}

impl Format {
    /// All but PolicyReports, which are about objects that exist.
    pub fn for_files() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(["text", "json", "junit", "sarif"])
            .try_map(|name| Self::from_str(&name, false))
    }
}

trait Writer {
    fn entry(&mut self, entry: &Entry) -> Result<()>;

    fn finish(&mut self, _problems: &[Problem], _totals: &Totals) -> Result<()> {
        Ok(())
    }
}

pub struct Report {
    writer: Box<dyn Writer>,
    problems: Vec<Problem>,
    pub totals: Totals,
}

impl Report {
    pub fn new(format: Format) -> Result<Self> {
        Ok(match format {
            Format::Text => Self::with(Text::new(Stdout, Style::new())),
            Format::Json => Self::with(json::Json::default()),
            Format::Junit => Self::with(junit::Junit::new()?),
            Format::Sarif => Self::with(sarif::Sarif::default()),
            Format::PolicyReport => Self::policy_reports(ReportedAnnotations::new()),
        })
    }

    /// With the severity and the category that `annotations` give each policy.
    pub fn policy_reports(annotations: ReportedAnnotations) -> Self {
        Self::with(policy::PolicyReports(annotations))
    }

    /// Text on standard error, for when standard output carries something else.
    pub fn aside() -> Self {
        Self::with(Text::new(io::stderr(), Style::new().for_stderr()))
    }

    /// Only counts.
    pub fn silent() -> Self {
        Self::with(Text::new(io::sink(), Style::new()))
    }

    fn with(writer: impl Writer + 'static) -> Self {
        Self {
            writer: Box::new(writer),
            problems: Vec::new(),
            totals: Totals::default(),
        }
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        *match entry.allowed {
            Some(true) => &mut self.totals.allowed,
            Some(false) => &mut self.totals.denied,
            None => &mut self.totals.not_checked,
        } += 1;
        self.totals.would_change += usize::from(!entry.changes.is_empty());
        self.writer.entry(entry)
    }

    pub fn problem(&mut self, problem: Problem) {
        crate::terminal::error(&problem);
        self.totals.errors += 1;
        if self.problems.len() < MOST_PROBLEMS {
            self.problems.push(problem);
        }
    }

    pub fn finish(mut self) -> Result<Totals> {
        self.writer.finish(&self.problems, &self.totals)?;
        Ok(self.totals)
    }
}

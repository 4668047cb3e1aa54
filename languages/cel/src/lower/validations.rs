//! A native policy's validations and audit annotations, with the variables that they need.

use admission::Mode;
use admission::cel::{enclosed, joined};
use admission_cel_expressions::Expression;
use admission_policy::{
    DISABLED_RULES_VARIABLE, HIDDEN, NativeTarget, Rule, finalizer_or_owner_update_expression,
};
use serde_json::{Value, json};

use super::spelling::{self, OLD_VARIABLE_PREFIX, pruned};
use super::variants::Variant;
use crate::program::{ExceptionConditions, Format, Program, Validation};

/// The key of the audit annotation that holds a violation's message.
const VIOLATION_KEY: &str = "lambda-admission-violation";

#[derive(Default)]
pub struct Validations {
    /// Those that follow the policy's own.
    pub variables: Vec<(String, String)>,
    pub validations: Vec<Value>,
    pub annotations: Vec<Value>,
    /// What keeps its names apart from those of other rules in the policy.
    suffix: String,
}

impl Validations {
    pub fn of(
        rule: &Rule,
        program: &Program,
        variant: &Variant<'_>,
        target: &NativeTarget<'_>,
    ) -> Self {
        let mut written = Self {
            suffix: target.suffix(),
            ..Self::default()
        };
        let mut tests = written.tests(rule, program);
        if target.share.is_some() {
            tests = tests
                .into_iter()
                .map(|it| unless_disabled(rule, it))
                .collect();
        }
        let reported = if variant.bindings.iter().any(|it| it.mode != Mode::Deny) {
            written.stopping_where_kyverno_does(program, &tests)
        } else {
            tests.clone()
        };
        if variant.is_for_errors {
            written.report_errors(program, reported);
            return written;
        }
        let is_logged = variant.bindings.iter().any(|it| it.mode == Mode::Audit);
        for (index, (it, test)) in program.validations.iter().zip(reported).enumerate() {
            let validation = validation(rule, program, it, index, test, is_logged);
            written.validations.push(validation);
        }
        written.annotate(program, &tests);
        if variant.annotates_violations() && !tests.is_empty() {
            written.annotate_violation(program, &tests);
        }
        written
    }

    /// Adds a variable, and gives the text that reads it.
    fn define(&mut self, name: &str, expression: String) -> String {
        let name = format!("lambdaAdmission{name}{}", self.suffix);
        let reference = format!("variables.{name}");
        self.variables.push((name, expression));
        reference
    }

    /// For each validation, what must hold: itself, an exception, or that the violation was there first.
    fn tests(&mut self, rule: &Rule, program: &Program) -> Vec<String> {
        let old_object_counts = self.old_object_counts(rule, program);
        // Not match conditions, whose error would deny even an object that complies.
        let lasting = rule.exceptions.iter().zip(&program.exceptions);
        let lasting = lasting.filter(|(it, _)| it.expires_at.is_none());
        let applies = |(_, exception): (_, &ExceptionConditions)| {
            let each = exception.conditions.iter();
            joined(
                &Vec::from_iter(each.map(|it| spelling::of(it, program))),
                "&&",
            )
        };
        let exceptions = Vec::from_iter(lasting.map(applies));
        let test = |Validation { expression, .. }: &Validation| {
            let was_there_first = old_object_counts.iter().map(|counts| {
                let old = spelling::for_the_old_object(expression, program);
                format!("{counts} && !{}", enclosed(&old))
            });
            let others = Vec::from_iter(exceptions.iter().cloned().chain(was_there_first));
            let own = match program.format {
                Format::Kyverno => spelling::as_bool(expression, program),
                Format::Kubernetes => spelling::of(expression, program),
            };
            if others.is_empty() {
                own
            } else {
                joined(&[vec![own], others].concat(), "||")
            }
        };
        program.validations.iter().map(test).collect()
    }

    /// The test for an update of only finalizers or owners whose old object the policy matches too.
    /// A policy that ignores those fields has a match condition instead.
    fn old_object_counts(&mut self, rule: &Rule, program: &Program) -> Option<String> {
        if !rule.needs.finalizers_or_owners || !rule.matches_updates() || program.is_generated {
            return None;
        }
        let for_old = |it| spelling::for_the_old_object(it, program);
        let variables = program.variables.iter();
        self.variables.extend(
            variables.map(|(name, it)| (format!("{OLD_VARIABLE_PREFIX}{name}"), for_old(it))),
        );
        let terms = [finalizer_or_owner_update_expression()]
            .into_iter()
            .chain(program.conditions.iter().map(for_old));
        Some(self.define("ChecksOldObject", joined(&Vec::from_iter(terms), "&&")))
    }

    /// The API server warns of each validation that fails, and Kyverno of only the first.
    fn stopping_where_kyverno_does(&mut self, program: &Program, tests: &[String]) -> Vec<String> {
        if program.format != Format::Kyverno || tests.len() < 2 {
            return tests.to_vec();
        }
        let mut earlier_failed = String::new();
        let unless_one_failed = |(index, test): (usize, &String)| {
            let variable = self.define(&format!("Validation{index}"), test.clone());
            let test = format!("{earlier_failed}{variable}");
            earlier_failed += &format!("!{variable} || ");
            test
        };
        tests.iter().enumerate().map(unless_one_failed).collect()
    }

    /// Validations that hold unless one of the policy's expressions cannot be evaluated.
    fn report_errors(&mut self, program: &Program, tests: Vec<String>) {
        let annotations = program.annotations.iter();
        let annotations = annotations.filter(|_| program.format == Format::Kubernetes);
        let all = (tests.into_iter()).chain(annotations.map(|(_, it)| spelling::of(it, program)));
        let has_a_value = |it: String| json!({"expression": format!("size([{}]) == 1", enclosed(&it)), "message": "it cannot be evaluated"});
        self.validations.extend(all.map(has_a_value));
        if self.validations.is_empty() {
            self.validations.push(json!({"expression": "true"}));
        }
    }

    /// Kyverno evaluates an annotation only for a violation.
    fn annotate(&mut self, program: &Program, tests: &[String]) {
        let is_conditional = program.format == Format::Kyverno && !program.annotations.is_empty();
        let passes = is_conditional.then(|| self.define("Passes", joined(tests, "&&")));
        let annotation = |(key, expression): &(String, Expression)| {
            let text = spelling::of(expression, program);
            let value = match &passes {
                Some(passes) => format!("{passes} ? '' : string{}", enclosed(&text)),
                None => text,
            };
            json!({"key": key, "valueExpression": value})
        };
        self.annotations
            .extend(program.annotations.iter().map(annotation));
    }

    /// With the plain message of the first that fails, which can neither err nor quote a Secret. It
    /// is a variable, since an annotation's expression may have only 5 KiB.
    fn annotate_violation(&mut self, program: &Program, tests: &[String]) {
        let cases = program.validations.iter().zip(tests).enumerate();
        let cases = cases.map(|(index, (validation, test))| {
            let message = json!(validation.plain_message(program.format, index));
            format!("!{} ? {message} : ", enclosed(test))
        });
        let message = self.define("Violation", String::from_iter(cases) + "''");
        let key = format!("{VIOLATION_KEY}{}", self.suffix);
        self.annotations
            .push(json!({"key": key, "valueExpression": message}));
    }
}

/// The variable is absent until `disable` adds it, so only `dyn` gets it past the type checker.
/// It is read first, so that a disabled rule costs nothing.
fn unless_disabled(rule: &Rule, test: String) -> String {
    let name = json!(rule.name.to_string());
    let is_disabled = format!("{name} in dyn(variables).?{DISABLED_RULES_VARIABLE}.orValue([])");
    joined(&[is_disabled, test], "||")
}

/// With `is_logged`, its message goes into the audit log, and so may not quote a Secret.
fn validation(
    rule: &Rule,
    program: &Program,
    validation: &Validation,
    index: usize,
    test: String,
    is_logged: bool,
) -> Value {
    let is_kyverno = program.format == Format::Kyverno;
    let is_hidden = is_logged && rule.may_see_secrets() && !validation.message_quotes_no_secret;
    let is_as_written = test == validation.expression.text();
    let plain = validation.plain_message(program.format, index);
    let mut message = validation.message.trim().to_owned();
    let mut computed = validation.message_expression.as_ref().map(|it| {
        let text = spelling::of(it, program);
        if is_kyverno && it.may_be_untyped() {
            format!("string{}", enclosed(&text))
        } else {
            text
        }
    });
    if is_hidden && computed.take().is_some() && message.is_empty() {
        message = HIDDEN.to_owned();
    }
    // The API server's own default would quote the whole test.
    if message.is_empty() && (is_kyverno || !is_as_written) {
        message = plain.replace('\n', " ");
    }
    pruned(json!({
        "expression": test,
        "message": message,
        "messageExpression": computed,
        "reason": validation.reason,
    }))
}

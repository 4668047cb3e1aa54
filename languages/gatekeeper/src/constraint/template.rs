//! A template's Rego or CEL, with one constraint's parameters, on one review.

use std::sync::OnceLock;

use admission::{Cause, Origin, Outcome, Raw};
use admission_cel::Cel;
use admission_policy::{Input, Trigger, UnfilteredList};
use admission_rego::{CompileError, Version};
use admission_value::{Budget, Error, Projection, Result, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::inventory::{Inventory, OfTestCase};
use crate::report::Finding;
use crate::review::{Review, object_of};

/// A reply stays small, however many violations an object has.
const MOST_VIOLATIONS: usize = 500;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Template {
    Rego(Box<Rego>),
    /// A ValidatingAdmissionPolicy, whose `variables.params` is a constant.
    Cel(admission_policy::Program),
}

/// A bundle holds the text, which every later release can read. It compiles in microseconds.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rego {
    #[serde(skip)]
    pub origin: Origin,
    /// The template's own module, and then its libs.
    pub modules: Vec<String>,
    pub version: Version,
    pub parameters: Box<RawValue>,
    pub inventory: Inventory,
    /// Where it mentions DELETE or CONNECT, which are sent only if the settings add them.
    #[serde(skip)]
    #[cfg_attr(
        not(feature = "compile"),
        expect(dead_code, reason = "the compiler warns of them")
    )]
    pub tested_operations: Vec<(&'static str, Origin)>,
    #[serde(skip)]
    pub compiled: OnceLock<Result<admission_rego::Program, CompileError>>,
}

impl Template {
    /// It is `None` if one of the template's match conditions is false.
    pub fn evaluate<'a>(
        &'a self,
        review: &Review<'a>,
        input: &Input<'_, 'a>,
    ) -> Option<Vec<Finding>> {
        match self {
            Self::Rego(rego) => Some(rego.findings(review, input)),
            Self::Cel(program) => evaluate_cel(program, review, input),
        }
    }
}

impl Rego {
    pub fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        self.inventory.unfiltered_lists(self.inventory_reads())
    }

    /// Whether it can read a Secret's values from `data.inventory`.
    pub fn reads_values_of_other_secrets(&self, trigger: Trigger) -> bool {
        self.inventory
            .gives_secret_values(self.inventory_reads(), trigger)
    }

    fn inventory_reads(&self) -> &Projection {
        self.program()
            .map_or(&Projection::Whole, admission_rego::Program::inventory_reads)
    }

    fn program(&self) -> Result<&admission_rego::Program> {
        let compile = || {
            let modules = Vec::from_iter(self.modules.iter().map(String::as_str));
            admission_rego::Program::compile(&modules, self.version)
        };
        (self.compiled.get_or_init(compile).as_ref())
            .map_err(|error| Error::failed(format!("its Rego does not compile: {error}")))
    }

    fn findings<'a>(&'a self, review: &Review<'a>, input: &Input<'_, 'a>) -> Vec<Finding> {
        let mut messages = match self.messages(review, input) {
            Ok(messages) => messages,
            Err(error) => return vec![Finding::of_error(&error, &self.origin)],
        };
        if messages.len() > MOST_VIOLATIONS {
            let others = messages.drain(MOST_VIOLATIONS - 1..).count();
            messages.push(format!("and {others} more violations"));
        }
        let violation = |it: &String| Finding::new(it, Some(Cause::Validation(0)), &self.origin);
        messages.iter().map(violation).collect()
    }

    fn messages<'a>(&'a self, review: &Review<'a>, input: &Input<'_, 'a>) -> Result<Vec<String>> {
        let program = self.program()?;
        let mut request = review.request.clone();
        let mut set = |key: &'a str, value| request = request.with_member(&key.into(), Some(value));
        set("object", review.object.clone());
        set("oldObject", review.old_object.clone());
        if let namespace @ Value::Map(_) = namespace_object(input)? {
            set("_unstable", object_of([("namespace", namespace.clone())]));
            set("namespaceObject", namespace);
        }
        let parameters = Raw::from(&*self.parameters).into();
        let document = object_of([("review", request), ("parameters", parameters)]);
        let given = input.context.test_values_of(&input.rule.name);
        let inventory: &dyn admission_rego::Inventory<'a> = match given.member("inventory") {
            Some(Value::List(objects)) => &OfTestCase(objects),
            _ => &self
                .inventory
                .found_by(input.finder, program.inventory_reads()),
        };
        let mut budget = Budget::new(input.context.deadline);
        program.violations(&document, inventory, input.context.now, &mut budget)
    }
}

/// As in gator, it is null in a test whose inventory lacks the Namespace.
fn namespace_object<'a>(input: &Input<'_, 'a>) -> Result<Value<'a>> {
    match input.namespace.clone() {
        Err(_) if input.context.trigger == Trigger::Test => Ok(Value::Null),
        namespace => namespace,
    }
}

fn evaluate_cel<'a>(
    program: &'a admission_policy::Program,
    review: &Review<'a>,
    input: &Input<'_, 'a>,
) -> Option<Vec<Finding>> {
    let no_origin = Origin::default();
    let program = match program.decoded(&[Cel::DECODER]) {
        Ok(program) => program,
        Err(cause) => return Some(vec![Finding::new(cause, Some(Cause::Error), &no_origin)]),
    };
    // As in the API server, CEL's `object` is null in a DELETE.
    let is_deletion = review.operation() == "DELETE";
    let output = program.evaluate(&Input {
        request: review.request.clone(),
        object: if is_deletion {
            Value::Null
        } else {
            review.object.clone()
        },
        old_object: review.old_object.clone(),
        namespace: namespace_object(input),
        parameter: Ok(Value::Null),
        is_finalizer_or_owner_update: false,
        ..*input
    });
    let is_matched = !output.outcomes.is_empty();
    let findings = output
        .outcomes
        .into_iter()
        .filter_map(|(outcome, _)| match outcome {
            Outcome::NotChecked(why) => Some(Finding::new(&why, None, &no_origin)),
            Outcome::Fail(violation) => violation.policy.map(|details| Finding {
                may_quote_a_secret: details.may_quote_a_secret,
                ..Finding::new(&violation.message, Some(details.cause), &details.origin)
            }),
            _ => None,
        });
    is_matched.then(|| findings.collect())
}

//! `admission`: requests, their fields, and decisions.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::str::FromStr;

use admission::{
    Decision, Field, Finding, IntOrPercent, Mode, NotAReview, Operation, Outcome, PatchOperation,
    Quantity, QuantityError, Request, Shape, Unreadable, Verdict, Violation, quote, shorten,
};
use serde_json::Value;

fn request<'a>(body: &'a str, operation: Operation) {
    let _: Result<Request<'a>, NotAReview> = Request::parse(body);
    let _: for<'r> fn(&'r Request<'a>) -> &'r str = Request::uid;
    let _: fn(&Request<'a>) -> Option<Operation> = Request::operation;
    let _: [fn(&Request<'a>) -> Cow<'a, str>; 4] = [
        Request::kind,
        Request::namespace,
        Request::name,
        Request::user,
    ];
    let _: [fn(&Request<'a>) -> bool; 2] = [Request::is_dry_run, Request::is_scale];
    let _: fn(&Request<'a>) -> Field<'a> = Request::object;
    let _: fn(&Request<'a>) -> Option<Field<'a>> = Request::old_object;
    let (Operation::Create | Operation::Update | Operation::Delete | Operation::Connect) =
        operation;
    let _: fn(Operation) -> &'static str = Operation::name;
    implements!(Request<'a>: Debug + Send + Sync);
    implements!(Operation: Copy + Debug + Eq);
    implements!(NotAReview: Error + Send + Sync);
}

fn field<'a>(
    field: &Field<'a>,
) -> Result<impl ExactSizeIterator<Item = Field<'a>> + use<'a>, Unreadable> {
    type Read<'a, T> = fn(&Field<'a>) -> Result<T, Unreadable>;
    let _: fn(&Field<'a>, &'a str) -> Field<'a> = Field::get;
    let _: fn(&Field<'a>) -> bool = Field::is_absent;
    let _: Read<'a, bool> = Field::has_object;
    let _: Read<'a, Option<Cow<'a, str>>> = Field::string;
    let _: Read<'a, Option<bool>> = Field::boolean;
    let _: Read<'a, Option<i32>> = Field::int32;
    let _: Read<'a, Option<IntOrPercent<'a>>> = Field::int_or_percent;
    let _: Read<'a, Option<Quantity>> = Field::quantity;
    let _: fn(&Field<'a>, &Field<'a>, &Shape) -> Result<bool, Unreadable> = Field::differs_as;
    let _: fn(&Field<'a>, &Field<'a>) -> bool = Field::differs_from;
    let _: fn(&Field<'a>, &Field<'a>, &[&str]) -> bool = Field::differs_apart_from;
    let _: [Shape; 7] = [
        Shape::Any,
        Shape::Text,
        Shape::Quantity,
        Shape::Pointer(&Shape::Any),
        Shape::Struct(&[("key", Shape::Any)]),
        Shape::Map(&Shape::Any),
        Shape::List(&Shape::Any),
    ];
    implements!(Field<'a>: Clone + Debug + Display + Send + Sync);
    implements!(Shape: Copy + Debug);
    implements!(Unreadable: Clone + Eq + Error + Send + Sync);
    field.items()
}

fn values<'a>(quantity: &Quantity, int_or_percent: IntOrPercent<'a>) {
    let _: Quantity = quantity + quantity;
    let _: [fn(&Quantity) -> bool; 2] = [Quantity::is_zero, Quantity::is_negative];
    let _ = [QuantityError::Malformed, QuantityError::TooLong];
    implements!(Quantity: Clone + Debug + Default + Display + FromStr<Err = QuantityError> + Ord + Send + Sync);
    implements!(QuantityError: Copy + Eq + Error);

    let _: fn(&IntOrPercent<'a>) -> Option<i64> = IntOrPercent::number;
    let _: fn(&IntOrPercent<'a>, i32) -> Option<i128> = IntOrPercent::of;
    let _: Result<i32, Cow<'a, str>> = match int_or_percent {
        IntOrPercent::Int(number) => Ok(number),
        IntOrPercent::Text(text) => Err(text),
    };
    implements!(IntOrPercent<'a>: Clone + Debug + Display + Eq);

    let _: fn(&str, usize) -> Cow<'_, str> = shorten;
    let _: fn(&str) -> String = quote;
}

fn decision(decision: Decision, finding: Finding, operation: PatchOperation, verdict: Verdict) {
    let _: Vec<Finding> = decision.findings;
    let _: usize = decision.omitted;
    let _: Vec<String> = decision.warnings;
    let _: [Vec<PatchOperation>; 2] = [decision.patch, decision.withheld_patch];
    let _: Mode = decision.mode;
    let _: Option<String> = decision.exemption;
    let _: fn(&Decision) -> bool = Decision::is_allowed;
    let _: fn(&Decision) -> Verdict = Decision::verdict;
    let _: fn(&Decision) -> Option<Verdict> = Decision::would_be;
    let _: fn(&Decision) -> Option<u16> = Decision::code;
    let _: fn(&Decision) -> Option<&str> = Decision::message;
    let _: fn(&Decision) -> Vec<&'static str> = Decision::rules;
    let _: fn(&Decision, &str) -> String = Decision::to_review;
    let _: Violation = finding.violation;
    let (Outcome::Denied | Outcome::WouldDeny | Outcome::Existing) = finding.outcome;
    let (Verdict::Allow | Verdict::Patch | Verdict::Deny) = verdict;
    let _: fn(Verdict) -> &'static str = Verdict::name;
    let _: (String, Value) = (operation.path, operation.value);
    implements!(Decision: Debug + Default + Send + Sync);
    implements!(Finding: Clone + Debug);
    implements!(Outcome: Copy + Debug + Eq);
    implements!(Verdict: Copy + Debug + Eq);
    implements!(PatchOperation: Clone + Debug + Eq + serde::Serialize);
}

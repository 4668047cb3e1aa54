//! One way in which a request breaks one rule.

use std::borrow::Cow;
use std::fmt::Display;

use crate::text::quote;
use crate::{Mode, Origin, Quantity, RuleName, Unreadable};

/// One way in which a request breaks one rule. Its constructor sets the denial's code and form.
///
/// ```
/// use admission::Violation;
///
/// let violation = Violation::invalid("replicas-cap", "spec.replicas", 101, "must be at most 100")
///     .fix("ask for fewer replicas");
/// assert_eq!(violation.to_string(), "spec.replicas: Invalid value: 101: must be at most 100");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Violation {
    /// The rule that is broken.
    pub rule: RuleName,
    /// The field's path, such as `spec.template.spec.containers[0].readinessProbe`.
    pub field: String,
    /// What is wrong.
    pub message: String,
    /// What to do about it. It may be empty.
    pub fix: Cow<'static, str>,
    pub(crate) class: Class,
    /// The offending value, in a form that is the same for equal values.
    pub(crate) value: String,
    pub(crate) is_immutability: bool,
    pub(crate) is_easing: bool,
    pub(crate) is_overriding: bool,
    pub(crate) warns_with_fix: bool,
    /// How many violations this is: more than one only past an evaluation's cap.
    pub(crate) stands_for: usize,
    /// The rule's own action, which the settings never raise.
    pub(crate) own_mode: Mode,
    /// What a user's policy adds. A built-in rule has none.
    pub policy: Option<Box<PolicyDetails>>,
}

/// How a policy's own engine would report a violation, and where the policy is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PolicyDetails {
    /// Why the policy failed.
    pub cause: Cause,
    /// The code of its denial.
    pub code: u16,
    /// The reason of its denial.
    pub reason: Option<&'static str>,
    /// The message of its denial.
    pub denial: String,
    /// With these, its engine lists every violation's `denial`, one to a line. They are the lines
    /// above this one, and those that the violation before has too are not repeated.
    pub headings: Option<Vec<String>>,
    /// The text of its warning.
    pub warning: String,
    /// The file and the line of what failed.
    pub origin: Origin,
    /// Whether its messages may quote a Secret, and so are for the request's author alone.
    pub may_quote_a_secret: bool,
    /// Why the policy's `messageExpression` gave no message.
    pub message_error: Option<String>,
}

/// Why a policy failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// The validation at this index is false.
    Validation(usize),
    /// An expression could not be evaluated, a patch does not apply, or a parameter is missing.
    #[default]
    Error,
    /// The cluster could not be read.
    FailedLookup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Denied,
    Forbidden,
    Invalid,
    Required,
    Unreadable,
    LookupFailed,
    Panic,
}

impl Violation {
    fn new(class: Class, rule: &'static str, field: impl Display, message: String) -> Self {
        Self {
            rule: rule.into(),
            field: field.to_string(),
            message,
            fix: Cow::default(),
            class,
            value: String::new(),
            is_immutability: false,
            is_easing: false,
            is_overriding: false,
            warns_with_fix: false,
            stands_for: 1,
            own_mode: Mode::Deny,
            policy: None,
        }
    }

    /// Code 403 with no reason, which kubectl prints as `Error from server: …`.
    pub fn denied(rule: &'static str, field: impl Display, message: impl Into<String>) -> Self {
        Self::new(Class::Denied, rule, field, message.into())
    }

    /// Code 403 with the reason `Forbidden`.
    pub fn forbidden(rule: &'static str, field: impl Display, message: impl Into<String>) -> Self {
        Self::new(Class::Forbidden, rule, field, message.into())
    }

    /// A lookup that the rule needs has failed: `Forbidden`, and counted in a metric of its own.
    /// The message is logged, so it must hold no credential.
    pub fn lookup_failed(field: impl Display, message: impl Into<String>) -> Self {
        Self::new(Class::LookupFailed, "lookup-failed", field, message.into())
    }

    /// A `FieldValueRequired` cause in a 422.
    pub fn required(rule: &'static str, field: impl Display, detail: &str) -> Self {
        Self::new(
            Class::Required,
            rule,
            field,
            format!("Required value: {detail}"),
        )
    }

    /// A `FieldValueInvalid` cause in a 422. Pass a string through [`quote`] first.
    pub fn invalid(
        rule: &'static str,
        field: impl Display,
        value: impl Display,
        detail: &str,
    ) -> Self {
        let value = value.to_string();
        let message = format!("Invalid value: {value}: {detail}");
        Self {
            value,
            ..Self::new(Class::Invalid, rule, field, message)
        }
    }

    /// As [`Self::invalid`], for a quantity: `17Gi` and `17408Mi` are the same violation.
    pub fn invalid_quantity(
        rule: &'static str,
        field: impl Display,
        quantity: &Quantity,
        detail: &str,
    ) -> Self {
        let shown = quote(&quantity.to_string());
        Self {
            value: quantity.exact(),
            ..Self::invalid(rule, field, shown, detail)
        }
    }

    /// A violation of a policy, which is about the object as a whole.
    pub fn of_policy(rule: &RuleName, message: String, details: PolicyDetails) -> Self {
        let class = match details.cause {
            Cause::FailedLookup => Class::LookupFailed,
            Cause::Validation(_) | Cause::Error => Class::Denied,
        };
        Self {
            rule: rule.clone(),
            policy: Some(Box::new(details)),
            ..Self::new(class, "", "", message)
        }
    }

    pub(crate) fn panic() -> Self {
        let message = "the webhook failed with an internal error; please report it".to_owned();
        Self::new(Class::Panic, "internal-error", "object", message)
    }

    /// Says what to do about it.
    pub fn fix(self, fix: impl Into<Cow<'static, str>>) -> Self {
        Self {
            fix: fix.into(),
            ..self
        }
    }

    /// As [`Self::fix`], and sends the field and the fix in a warning beside the denial.
    pub fn fix_in_warning(self, fix: impl Into<Cow<'static, str>>) -> Self {
        Self {
            warns_with_fix: true,
            ..self.fix(fix)
        }
    }

    /// Marks an immutability rule, which [`Guard::Immutability`](crate::Guard) protects.
    pub fn immutability(self) -> Self {
        Self {
            is_immutability: true,
            ..self
        }
    }

    /// Makes this the whole answer, unless the settings are more lenient with it than with another.
    pub fn overriding(self) -> Self {
        Self {
            is_overriding: true,
            ..self
        }
    }

    /// Counts this as an existing violation although its value changed, if it is a step towards
    /// compliance.
    pub fn easing(self, is_easing: bool) -> Self {
        Self { is_easing, ..self }
    }

    /// Whether the rule could not be evaluated, because a lookup failed.
    pub fn is_failed_lookup(&self) -> bool {
        self.class == Class::LookupFailed
    }

    /// Whether the rule could not be evaluated, because it panicked.
    pub fn is_panic(&self) -> bool {
        self.class == Class::Panic
    }

    /// Whether no mode or exemption can tell the two apart.
    pub(crate) fn is_treated_as(&self, other: &Self) -> bool {
        (&self.rule, self.is_immutability, self.own_mode)
            == (&other.rule, other.is_immutability, other.own_mode)
    }
}

/// One line that makes sense alone.
impl Display for Violation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.class {
            Class::Unreadable | Class::Panic => formatter.write_str(&self.message),
            _ if self.policy.is_some() => formatter.write_str(&self.message),
            _ => write!(formatter, "{}: {}", self.field, self.message),
        }
    }
}

/// Code 400.
impl From<Unreadable> for Violation {
    fn from(cause: Unreadable) -> Self {
        let violation = Self::new(
            Class::Unreadable,
            "unreadable",
            &cause.field,
            cause.to_string(),
        );
        Self {
            value: cause.problem,
            ..violation
        }
        .fix("give the field a value of its type")
    }
}

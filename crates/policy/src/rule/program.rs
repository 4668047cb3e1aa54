//! What a rule does, in whichever language it was written.

use std::fmt;
use std::sync::{Arc, OnceLock};

use admission::{Mode, Outcome, RbacRule, RuleResult};
use admission_patch::{Schema, Schemas};
use admission_value::{Error, Projection, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::compile::Compile;
use super::{Binding, Rule};
use crate::background::Change;
use crate::context::Context;
use crate::finder::Finder;
use crate::matching::Attributes;

/// The part of a language that a function links.
pub trait Evaluate: Send + Sync {
    /// Evaluates one rule on one request that it matches, with one parameter.
    fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a>;

    /// The lists that it makes with no selector, whose size `doctor` measures.
    fn unfiltered_lists(&self) -> Vec<UnfilteredList> {
        Vec::new()
    }
}

/// What a program is evaluated with.
pub struct Input<'i, 'a> {
    /// Its rule.
    pub rule: &'a Rule,
    /// The binding that matched.
    pub binding: &'a Binding,
    /// What is known beside the request.
    pub context: &'i Context<'a>,
    /// What the request was matched by.
    pub attributes: &'i Attributes<'a>,
    /// The request, without its objects.
    pub request: Value<'a>,
    /// The object, as earlier mutations have left it. It is null in a DELETE.
    pub object: Value<'a>,
    /// The stored object, or null.
    pub old_object: Value<'a>,
    /// For a mutation, the schema of the object's kind, and whether the kind is built in.
    pub schema: Option<(&'a Schema, bool)>,
    /// The schemas of the custom kinds that the policies merge into.
    pub schemas: &'a Schemas,
    /// The request's Namespace if the rule [needs](super::Needs) it, and otherwise null.
    pub namespace: Result<Value<'a>, Error>,
    /// The binding's parameter. With an error here, the program only reports that.
    pub parameter: Result<Value<'a>, Error>,
    /// Answers its lookups.
    pub finder: &'i Finder<'a>,
    /// The results of the rules that were evaluated before it.
    pub earlier: &'i [RuleResult],
    /// Whether the update changes only finalizers or owners. What the old object breaks too must
    /// then pass, or no deletion could finish.
    pub is_finalizer_or_owner_update: bool,
}

/// What came of a program.
#[derive(Default)]
pub struct Output<'a> {
    /// Each with what it leads to: the binding's mode, or `audit` for an error that
    /// `failurePolicy: Ignore` lets pass. It is empty if one of the program's conditions is false.
    pub outcomes: Vec<(Outcome, Mode)>,
    /// Its entries for the audit log, by key.
    pub annotations: Vec<(&'a str, String)>,
    /// The object, if the program mutated it.
    pub object: Option<Value<'a>>,
    /// What a background rule wants written. It counts only if the outcome is a pass.
    pub changes: Vec<Change>,
    /// What reports put before the rule's name, such as `autogen-`.
    pub rule_prefix: &'static str,
}

/// A list that a program makes with no selector.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct UnfilteredList {
    /// The resource.
    pub rbac_rule: RbacRule,
    /// It is `None` if each request chooses one.
    pub namespace: Option<String>,
    /// The fields that are read of each object.
    pub reads: Projection,
}

/// A language's name, and how it reads one of its programs from a bundle.
pub type Decoder = (
    &'static str,
    fn(&str) -> serde_json::Result<Arc<dyn Evaluate>>,
);

/// A rule's program: the name of its language, and its compiled form.
#[derive(Clone, Deserialize, Serialize)]
pub struct Program {
    language: String,
    compiled: Arc<Box<RawValue>>,
    #[serde(skip)]
    decoded: OnceLock<Result<Arc<dyn Evaluate>, String>>,
    #[serde(skip)]
    loaded: Option<Arc<dyn Compile>>,
}

impl Program {
    /// One that a language has loaded from files.
    pub fn new(language: &str, program: impl Evaluate + Compile + Serialize + 'static) -> Self {
        let compiled = to_raw_value(&program).expect("a program has only string keys");
        let program = Arc::new(program);
        Self {
            decoded: OnceLock::from(Ok(program.clone() as Arc<dyn Evaluate>)),
            loaded: Some(program),
            ..Self::from_compiled(language, compiled)
        }
    }

    /// One from a bundle.
    pub fn from_compiled(language: &str, compiled: Box<RawValue>) -> Self {
        Self {
            language: language.to_owned(),
            compiled: compiled.into(),
            decoded: OnceLock::new(),
            loaded: None,
        }
    }

    /// Its compiled form, as JSON.
    pub fn compiled(&self) -> &str {
        self.compiled.get()
    }

    /// Decodes it on the first call, by one of `decoders`.
    pub fn decoded(&self, decoders: &[Decoder]) -> Result<&dyn Evaluate, &str> {
        let decode = || {
            let (_, decode) = (decoders.iter().find(|(name, _)| *name == self.language))
                .ok_or_else(|| format!("this release has no language {:?}", self.language))?;
            decode(self.compiled.get()).map_err(|error| format!("its bundle is damaged: {error}"))
        };
        (self.decoded.get_or_init(decode).as_deref()).map_err(String::as_str)
    }

    /// What the compiler asks of it.
    ///
    /// # Panics
    ///
    /// For one from a bundle. The compiler loads a bundle's sources instead.
    pub fn loaded(&self) -> &dyn Compile {
        (self.loaded.as_deref()).expect("the compiler takes only programs that were loaded")
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.language, self.compiled)
    }
}

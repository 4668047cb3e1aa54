//! A cursor into the object under review.
//!
//! Only the levels that a rule steps into are split, so a field that no rule reads can never be a
//! reason to fail, and no tree of the whole object is ever built.

mod path;

use std::borrow::Cow;

pub(crate) use self::path::Path;
use self::path::Step;
use crate::json::{Member, Raw};
use crate::text::{quote, shorten};
use crate::{IntOrPercent, Quantity};

/// More than the largest review holds of valid containers.
const MOST_ITEMS: usize = 1 << 17;

/// One place in an object, which need not exist. Null reads as absent, as it does in Kubernetes.
///
/// ```
/// # let review = r#"{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request":
/// #     {"uid": "1", "object": {"spec": {"replicas": 3, "paused": "yes"}}}}"#;
/// # let request = admission::Request::parse(review)?;
/// // The object is {"spec": {"replicas": 3, "paused": "yes"}}.
/// let spec = request.object().get("spec");
/// assert_eq!(spec.get("replicas").int32()?, Some(3));
/// assert!(spec.get("template").get("spec").is_absent());
/// assert_eq!(
///     spec.get("paused").boolean().unwrap_err().to_string(),
///     r#"cannot read spec.paused: expected true or false, found "yes""#
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Field<'a> {
    path: Path<'a>,
    content: Content<'a>,
}

#[derive(Clone, Debug)]
enum Content<'a> {
    Absent,
    Object(Raw<'a>, Vec<Member<'a>>),
    Other(Raw<'a>),
    /// An ancestor has the wrong type.
    Unreachable(Unreadable),
}

/// A field that a rule needs and cannot read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {field}: {problem}")]
pub struct Unreadable {
    pub(crate) field: String,
    pub(crate) problem: String,
}

impl Unreadable {
    /// The `field` at this path cannot be read, because of `problem`.
    pub fn new(field: String, problem: String) -> Self {
        Self { field, problem }
    }
}

impl<'a> Field<'a> {
    pub(crate) fn root(raw: Option<Raw<'a>>) -> Self {
        Self::at(Path::default(), raw)
    }

    fn at(path: Path<'a>, raw: Option<Raw<'a>>) -> Self {
        let content = match raw.filter(|raw| raw.text() != "null") {
            None => Content::Absent,
            Some(raw) => match raw.members() {
                Some(members) => Content::Object(raw, members),
                None => Content::Other(raw),
            },
        };
        Self { path, content }
    }

    fn child(&self, step: Step<'a>, raw: Option<Raw<'a>>) -> Self {
        let exists = raw.is_some_and(|raw| raw.text() != "null");
        Self::at(self.path.join(step, exists), raw)
    }

    pub(crate) fn member(&self, key: Cow<'a, str>, raw: Option<Raw<'a>>) -> Self {
        self.child(Step::Key(key), raw)
    }

    /// Steps into an object. If this is not one, reading the result says so.
    pub fn get(&self, key: &'a str) -> Self {
        match self.members() {
            Ok(members) => {
                let found = members.iter().rfind(|(name, _)| name == key);
                self.member(key.into(), found.map(|(_, raw)| *raw))
            }
            Err(cause) => Self {
                path: self.path.join(Step::Key(key.into()), false),
                content: Content::Unreachable(cause),
            },
        }
    }

    /// The items of a list. An absent list has none.
    pub fn items(&self) -> Result<impl ExactSizeIterator<Item = Self> + use<'a>, Unreadable> {
        let items = self.read("a list", Raw::items)?.unwrap_or_default();
        if items.len() > MOST_ITEMS {
            let problem = format!("expected at most {MOST_ITEMS} items");
            return Err(Unreadable::new(self.path.to_string(), problem));
        }
        let list = self.clone();
        let items = items.into_iter().enumerate();
        Ok(items.map(move |(index, raw)| list.child(Step::Index(index), Some(raw))))
    }

    /// Whether the field is absent or null, below parents that are objects or absent too.
    pub fn is_absent(&self) -> bool {
        matches!(self.content, Content::Absent)
    }

    /// Whether there is an object here.
    pub fn has_object(&self) -> Result<bool, Unreadable> {
        self.members().map(|_| !self.is_absent())
    }

    /// Reads a string.
    pub fn string(&self) -> Result<Option<Cow<'a, str>>, Unreadable> {
        self.read("a string", Raw::string)
    }

    /// Reads a boolean.
    pub fn boolean(&self) -> Result<Option<bool>, Unreadable> {
        self.read("true or false", |raw| raw.text().parse().ok())
    }

    /// Reads an `int32`.
    pub fn int32(&self) -> Result<Option<i32>, Unreadable> {
        self.read("a 32-bit integer", int32)
    }

    /// Reads an `int32` or a string, which should be a percentage.
    pub fn int_or_percent(&self) -> Result<Option<IntOrPercent<'a>>, Unreadable> {
        self.read("a 32-bit integer or a string", |raw| match raw.string() {
            Some(text) => Some(IntOrPercent::Text(text)),
            None => int32(raw).map(IntOrPercent::Int),
        })
    }

    /// Reads a quantity, from a string or a number.
    pub fn quantity(&self) -> Result<Option<Quantity>, Unreadable> {
        let Some(raw) = self.raw()? else {
            return Ok(None);
        };
        let text = raw.string().unwrap_or(raw.text().into());
        let expected = |error: crate::QuantityError| self.mismatch(error.expectation());
        text.parse().map(Some).map_err(expected)
    }

    pub(crate) fn path(&self) -> &Path<'a> {
        &self.path
    }

    pub(crate) fn raw(&self) -> Result<Option<Raw<'a>>, Unreadable> {
        match &self.content {
            Content::Absent => Ok(None),
            Content::Object(raw, _) | Content::Other(raw) => Ok(Some(*raw)),
            Content::Unreachable(cause) => Err(cause.clone()),
        }
    }

    pub(crate) fn members(&self) -> Result<&[Member<'a>], Unreadable> {
        match &self.content {
            Content::Absent => Ok(&[]),
            Content::Object(_, members) => Ok(members),
            Content::Other(_) => Err(self.mismatch("an object")),
            Content::Unreachable(cause) => Err(cause.clone()),
        }
    }

    fn read<T>(
        &self,
        expected: &str,
        parse: impl FnOnce(Raw<'a>) -> Option<T>,
    ) -> Result<Option<T>, Unreadable> {
        let parsed = |raw| parse(raw).ok_or_else(|| self.mismatch(expected));
        self.raw()?.map(parsed).transpose()
    }

    pub(crate) fn mismatch(&self, expected: &str) -> Unreadable {
        let found = match &self.content {
            Content::Absent | Content::Unreachable(_) => "null".into(),
            Content::Object(..) => "an object".into(),
            Content::Other(raw) if raw.text().starts_with('[') => "a list".into(),
            Content::Other(raw) => match raw.string() {
                Some(text) => quote(&text).into(),
                None => shorten(raw.text(), 32),
            },
        };
        Unreadable {
            field: self.path.to_string(),
            problem: format!("expected {expected}, found {found}"),
        }
    }
}

/// The field's path, as Kubernetes writes it.
impl std::fmt::Display for Field<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(formatter)
    }
}

/// `3.0` counts: kubectl and the API server both pass it on as `3`.
fn int32(raw: Raw<'_>) -> Option<i32> {
    if let Ok(integer) = raw.text().parse() {
        return Some(integer);
    }
    let number: f64 = raw.text().parse().ok()?;
    let nearest = number as i32;
    (f64::from(nearest) == number).then_some(nearest)
}

//! Requests that a webhook leaves alone.
//!
//! An exemption looks only at what an object's author cannot choose freely: never at labels or
//! annotations, and at a name only together with its namespace.

pub(crate) mod conditions;

use std::borrow::Cow;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::globs::{EMPTY_LIST, Globs};
use crate::text::quote;
use crate::{Guard, Request, RuleName, WebhookSpec, workloads};

/// Exempts the requests that match `namespaces`, `names` and one of the subjects (`users`,
/// `groups`, `serviceAccounts`), as far as those are given. All take the wildcards `*` and `?`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Exemption {
    /// Why this exists. The log line names the exemption by it.
    pub reason: String,
    /// The object's namespace.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    namespaces: Option<Globs>,
    /// The object's name, or that of the workload whose controller makes it. For a namespaced
    /// kind, this needs `namespaces`.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    names: Option<Globs>,
    /// The name of the user who makes the request.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    users: Option<Globs>,
    /// One of that user's groups.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    groups: Option<Globs>,
    /// The service account that makes the request, as `namespace/name`.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    service_accounts: Option<Globs>,
    /// The functions that this applies to. Without it, it applies to every
    /// function, but never to the NodeMaintenance rules, immutability or NeoSet's defaults.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Vec<String>")]
    webhooks: Option<Vec<String>>,
    /// The rules or policies that this applies to. Without it, it applies to all of them.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    rules: Option<Globs>,
    /// The object's kind, such as `Deployment`, for `rules` that match several kinds.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Globs")]
    kinds: Option<Globs>,
    /// With `warn`, the requests are warned instead of denied. Without it, they are left alone.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Leniency")]
    mode: Option<Leniency>,
    /// When this stops applying: an RFC 3339 time, or a date, which means its start in UTC.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "String")]
    expires: Option<Expiry>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Leniency {
    Warn,
}

/// What exemptions look at, read once for all of them.
pub(crate) struct Subject<'a> {
    namespace: Cow<'a, str>,
    name: Cow<'a, str>,
    kind: Cow<'a, str>,
    /// The kind and name of each workload whose controller makes the request.
    owners: Vec<(&'static str, String)>,
    user: Cow<'a, str>,
    groups: Vec<Cow<'a, str>>,
    /// As `namespace/name`. It is empty for any other user.
    service_account: String,
    is_namespaced: bool,
}

impl<'a> Subject<'a> {
    pub fn of(request: &Request<'a>) -> Self {
        let (namespace, user) = (request.namespace(), request.user());
        let account = user.strip_prefix("system:serviceaccount:");
        Self {
            is_namespaced: !namespace.is_empty() && !request.is_for_resource("", "namespaces"),
            service_account: account.unwrap_or_default().replace(':', "/"),
            name: request.name(),
            kind: request.kind(),
            owners: workloads::owners(request),
            groups: request.groups().collect(),
            namespace,
            user,
        }
    }
}

impl Exemption {
    pub(super) fn check(&self, functions: &[&str]) -> Result<(), String> {
        if self.reason.trim().is_empty() {
            return Err("reason must say why the exemption exists".into());
        }
        if self.namespaces.is_none() && self.names.is_none() && !self.has_subjects() {
            return Err("give namespaces, names, users, groups or serviceAccounts".into());
        }
        if self.kinds.is_some() && self.rules.is_none() {
            return Err(
                "kinds needs rules: it says which objects those rules are exempt for".into(),
            );
        }
        let mut accounts = self.service_accounts.iter().flat_map(Globs::patterns);
        if let Some(account) = accounts.find(|account| !is_namespaced_name(account)) {
            return Err(format!(
                "serviceAccounts: {} is not namespace/name",
                quote(&account)
            ));
        }
        match &self.webhooks {
            None => self.check_names_have_namespaces(),
            Some(named) if named.is_empty() => Err(format!("webhooks: {EMPTY_LIST}")),
            Some(named) => match named
                .iter()
                .find(|name| !functions.contains(&name.as_str()))
            {
                None => Ok(()),
                Some(name) => Err(format!(
                    "webhooks: unknown function {}, expected one of {}",
                    quote(name),
                    functions.join(", ")
                )),
            },
        }
    }

    pub(super) fn check_scope(&self, webhook: &WebhookSpec) -> Result<(), String> {
        if !webhook.has_one_kind() && self.namespaces.is_none() {
            Ok(())
        } else if webhook.namespaced {
            self.check_names_have_namespaces()
        } else if self.is_named() && self.namespaces.is_some() {
            Err(format!(
                "namespaces can never match: a {} has none",
                webhook.kind
            ))
        } else {
            Ok(())
        }
    }

    fn check_names_have_namespaces(&self) -> Result<(), String> {
        if self.names.is_some() && is_open(&self.namespaces) {
            return Err(
                "names needs namespaces, other than \"*\": anyone could take the name".into(),
            );
        }
        Ok(())
    }

    pub(super) fn can_relax(&self, webhook: &WebhookSpec) -> bool {
        match &self.webhooks {
            None => webhook.guard != Guard::Everything,
            Some(named) => named.iter().any(|name| name == webhook.function),
        }
    }

    /// This exemption with no word of other functions.
    pub(super) fn narrowed_to(&self, webhook: &WebhookSpec) -> Self {
        Self {
            webhooks: self.is_named().then(|| vec![webhook.function.to_owned()]),
            ..self.clone()
        }
    }

    pub(crate) fn is_named(&self) -> bool {
        self.webhooks.is_some()
    }

    pub(crate) fn only_warns(&self) -> bool {
        self.mode.is_some()
    }

    /// Whether it applies to `rule` or, with none, to what belongs to no rule.
    pub(crate) fn covers(&self, rule: Option<&RuleName>) -> bool {
        let selects_it = |glob: String| rule.is_some_and(|it| it.is_selected_by(&glob));
        (self.rules.as_ref()).is_none_or(|globs| globs.patterns().any(selects_it))
    }

    pub(crate) fn matches(&self, subject: &Subject<'_>, now: Timestamp) -> bool {
        let is_anyones_name = self.names.is_some() && self.namespaces.is_none();
        let is_for =
            |kind: &str, name: &str| allows(&self.names, name) && allows(&self.kinds, kind);
        let mut owners = subject.owners.iter();
        (is_for(&subject.kind, &subject.name) || owners.any(|(kind, name)| is_for(kind, name)))
            && allows(&self.namespaces, &subject.namespace)
            && !(is_anyones_name && subject.is_namespaced)
            && self.expires.is_none_or(|Expiry(expiry)| now < expiry)
            && (!self.has_subjects() || self.matches_user(subject))
    }

    fn has_subjects(&self) -> bool {
        self.users.is_some() || self.groups.is_some() || self.service_accounts.is_some()
    }

    fn matches_user(&self, subject: &Subject<'_>) -> bool {
        let lists = |globs: &Option<Globs>, text: &str| globs.iter().any(|each| each.matches(text));
        lists(&self.users, &subject.user)
            || lists(&self.service_accounts, &subject.service_account)
            || subject
                .groups
                .iter()
                .any(|group| lists(&self.groups, group))
    }

    /// The namespaces that this exempts for everyone, every name and all time.
    pub(crate) fn whole_namespaces(&self) -> impl Iterator<Item = String> {
        let is_whole = self.expires.is_none() && self.names.is_none() && !self.has_subjects();
        self.namespaces
            .iter()
            .filter(move |_| is_whole)
            .flat_map(Globs::patterns)
    }

    pub(crate) fn covers_every_request(&self, webhook: &WebhookSpec) -> bool {
        // A webhook for any kind sees objects with a namespace and without, and neither key has both.
        let has_both_scopes = self.namespaces.is_none() && self.names.is_none();
        self.expires.is_none()
            && (webhook.has_one_kind() || has_both_scopes)
            && is_open(&self.namespaces)
            && is_open(&self.names)
            && (!self.has_subjects() || self.users.as_ref().is_some_and(Globs::matches_all))
    }
}

/// YAML makes null of a key with nothing under it. Read as absent, it would widen the exemption.
fn not_blank<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    let blank = || de::Error::custom("the key has no value; fill it or leave it out");
    Option::deserialize(deserializer)?
        .ok_or_else(blank)
        .map(Some)
}

fn allows(globs: &Option<Globs>, text: &str) -> bool {
    globs.as_ref().is_none_or(|globs| globs.matches(text))
}

fn is_open(globs: &Option<Globs>) -> bool {
    globs.as_ref().is_none_or(Globs::matches_all)
}

fn is_namespaced_name(text: &str) -> bool {
    let parts: Vec<_> = text.split('/').collect();
    parts.len() == 2
        && parts
            .iter()
            .all(|part| !part.is_empty() && !part.contains(':'))
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "String")]
struct Expiry(Timestamp);

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let start_of_day = |_| format!("{text}T00:00:00Z").parse();
        text.parse()
            .or_else(start_of_day)
            .map(Self)
            .map_err(|_: jiff::Error| {
                format!(
                    "expected 2030-01-31 or 2030-01-31T12:00:00Z, found {}",
                    quote(&text)
                )
            })
    }
}

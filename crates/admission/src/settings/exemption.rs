//! Requests that a webhook leaves alone.
//!
//! An exemption looks only at what an object's author cannot choose freely: never at its labels or
//! annotations, and at a name only together with its namespace.

pub(crate) mod conditions;
mod expiry;
mod subject;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::expiry::Expiry;
pub(crate) use self::subject::Subject;
use super::globs::{EMPTY_LIST, Globs, not_blank};
use crate::text::quote;
use crate::{Guard, Requirement, RuleName, Selector, WebhookSpec};

/// Exempts the requests that match `namespaces`, `namespaceSelector`, `names` and one of the subjects (`users`,
/// `groups`, `serviceAccounts`), as far as those are given. All take the wildcards `*` and `?`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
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
    /// The labels of the object's Namespace. Whoever may label a Namespace can then exempt it.
    #[serde(
        default,
        deserialize_with = "not_blank",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(with = "Selector")]
    namespace_selector: Option<Selector>,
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

impl Exemption {
    /// One from every rule, for a request that has been chosen in some other way.
    pub(crate) fn whole(reason: &str) -> Self {
        let reason = reason.to_owned();
        Self {
            reason,
            ..Self::default()
        }
    }

    pub(super) fn check(&self, functions: &[&str]) -> Result<(), String> {
        if self.reason.trim().is_empty() {
            return Err("reason must say why the exemption exists".into());
        }
        if !self.has_namespaces() && self.names.is_none() && !self.has_subjects() {
            return Err(
                "give namespaces, names, users, groups or serviceAccounts, or a namespaceSelector"
                    .into(),
            );
        }
        if let Some(selector) = &self.namespace_selector {
            if selector.is_empty() {
                return Err("namespaceSelector is empty, and would select every namespace".into());
            }
            if let Some((path, problem)) = selector.problems().first() {
                return Err(format!("namespaceSelector.{path}: {problem}"));
            }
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
        if !self.can_be_evaluated_by(webhook) {
            Err(format!(
                "{} reads no Namespaces, so its namespaceSelector must have one requirement, and \
                 no other key but reason and webhooks",
                webhook.function
            ))
        } else if !webhook.has_one_kind() && self.namespaces.is_none() {
            Ok(())
        } else if webhook.namespaced {
            self.check_names_have_namespaces()
        } else if self.is_named() && self.has_namespaces() {
            Err(format!(
                "namespaces can never match: a {} has none",
                webhook.kind
            ))
        } else {
            Ok(())
        }
    }

    fn check_names_have_namespaces(&self) -> Result<(), String> {
        if self.names.is_some() && is_open(&self.namespaces) && self.namespace_selector.is_none() {
            return Err(
                "names needs namespaces, other than \"*\": anyone could take the name".into(),
            );
        }
        Ok(())
    }

    pub(super) fn can_relax(&self, webhook: &WebhookSpec) -> bool {
        match &self.webhooks {
            None => webhook.guard != Guard::Everything && self.can_be_evaluated_by(webhook),
            Some(named) => named.iter().any(|name| name == webhook.function),
        }
    }

    /// A built-in webhook looks up no Namespace, so its webhook configuration must do the selecting.
    fn can_be_evaluated_by(&self, webhook: &WebhookSpec) -> bool {
        let is_selected_for_it = || {
            self.negation().is_some()
                && self.rules.is_none()
                && (self.is_named() || webhook.guard == Guard::Nothing)
        };
        !self.selects_by_labels() || !webhook.has_one_kind() || is_selected_for_it()
    }

    pub(crate) fn selects_by_labels(&self) -> bool {
        self.namespace_selector.is_some()
    }

    /// What a Namespace that this does not exempt meets, if that is all there is to test. A selector
    /// has no "or", so it cannot hold the opposite of two requirements.
    pub(crate) fn negation(&self) -> Option<Requirement> {
        let selector = self.namespace_selector.as_ref()?.and(&Selector::default());
        let [only] = selector.match_expressions.try_into().ok()?;
        let has_more = [&self.namespaces, &self.names, &self.kinds]
            .iter()
            .any(|it| it.is_some())
            || self.has_subjects()
            || self.only_warns()
            || self.expires.is_some();
        (!has_more).then(|| only.negated())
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

    /// With a `namespaceSelector`, it matches only if the labels are known.
    pub(crate) fn matches(&self, subject: &Subject<'_>, now: Timestamp) -> bool {
        let labels = subject.namespace_labels.as_deref();
        let selects = |selector: &Selector| labels.is_some_and(|it| selector.selects(it));
        self.namespace_selector.as_ref().is_none_or(selects)
            && self.matches_but_for_labels(subject, now)
    }

    pub(crate) fn matches_but_for_labels(&self, subject: &Subject<'_>, now: Timestamp) -> bool {
        let is_anyones_name = self.names.is_some() && !self.has_namespaces();
        let is_for =
            |kind: &str, name: &str| allows(&self.names, name) && allows(&self.kinds, kind);
        let mut owners = subject.owners.iter();
        (is_for(&subject.kind, &subject.name) || owners.any(|(kind, name)| is_for(kind, name)))
            && allows(&self.namespaces, &subject.namespace)
            && !(is_anyones_name && subject.is_namespaced)
            && self.expires.is_none_or(|Expiry(expiry)| now < expiry)
            && (!self.has_subjects() || self.matches_user(subject))
    }

    fn has_namespaces(&self) -> bool {
        self.namespaces.is_some() || self.selects_by_labels()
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
        let is_whole = self.expires.is_none()
            && self.names.is_none()
            && !self.has_subjects()
            && !self.selects_by_labels();
        self.namespaces
            .iter()
            .filter(move |_| is_whole)
            .flat_map(Globs::patterns)
    }

    pub(crate) fn covers_every_request(&self, webhook: &WebhookSpec) -> bool {
        // A webhook for any kind sees objects with a namespace and without, and neither key has both.
        let has_both_scopes = self.namespaces.is_none() && self.names.is_none();
        self.expires.is_none()
            && !self.selects_by_labels()
            && (webhook.has_one_kind() || has_both_scopes)
            && is_open(&self.namespaces)
            && is_open(&self.names)
            && (!self.has_subjects() || self.users.as_ref().is_some_and(Globs::matches_all))
    }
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

//! How one webhook's mode and exemptions turn an evaluation into a decision.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde_json::json;

use crate::cel::LONGEST_CONDITION;
use crate::settings::{Exemption, Overrides, Subject, exclusion};
use crate::{
    Decision, Description, Evaluation, ExcludedResource, Guard, Labels, Mode, Outcome, RbacRule,
    Request, RuleName, RuleResult, Settings, SettingsError, Violation, WebhookEntry, WebhookSpec,
};

/// How a request for one of the `excludeResources` is treated.
static EXCLUDED: LazyLock<Exemption> =
    LazyLock::new(|| Exemption::whole("excludeResources lists it"));

#[derive(Debug)]
pub(crate) struct Enforcement {
    pub spec: WebhookSpec,
    pub overrides: Overrides,
    general_mode: Mode,
    /// Shared, since there may be thousands.
    all_exemptions: Arc<Vec<Exemption>>,
    /// The places of those that can relax any of this webhook.
    own_exemptions: Vec<usize>,
    /// Whether any of those has a `namespaceSelector`.
    selects_by_labels: bool,
    excluded: Vec<ExcludedResource>,
}

/// The modes and exemptions that apply to one request.
pub(crate) struct Resolver<'e> {
    enforcement: &'e Enforcement,
    /// Those that match it.
    exemptions: Vec<&'e Exemption>,
}

/// What the settings make of one rule, or of the patch.
struct Treatment<'e> {
    /// `None` if it is exempt.
    mode: Option<Mode>,
    /// The exemption that made a difference.
    exemption: Option<&'e Exemption>,
}

impl Enforcement {
    pub fn new(
        spec: WebhookSpec,
        settings: &Settings,
        overrides: Overrides,
    ) -> Result<Self, SettingsError> {
        let own_exemptions = settings.exemptions_for(&spec)?;
        Ok(Self {
            selects_by_labels: (own_exemptions.iter())
                .any(|&place| settings.exemptions[place].selects_by_labels()),
            own_exemptions,
            excluded: settings.excluded_resources(&spec).to_vec(),
            all_exemptions: Arc::clone(&settings.exemptions),
            general_mode: settings.general.mode,
            spec,
            overrides,
        })
    }

    /// The mode for a guarded rule, or for any other.
    pub fn mode(&self, is_guarded: bool) -> Mode {
        let fallback = if is_guarded {
            Mode::Deny
        } else {
            self.general_mode
        };
        self.overrides.mode.unwrap_or(fallback)
    }

    /// `looked_up` are the labels of the request's Namespace, if [they were needed](Self::needs_labels).
    pub fn resolver<'a>(
        &self,
        request: &Request<'a>,
        looked_up: Option<&'a Labels>,
        now: Timestamp,
    ) -> Resolver<'_> {
        let mut exemptions = Vec::new();
        if !self.own_exemptions.is_empty() {
            let mut subject = Subject::of(request);
            subject.namespace_labels = looked_up.map(Cow::Borrowed).or(subject.namespace_labels);
            exemptions.extend(self.exemptions().filter(|each| each.matches(&subject, now)));
        }
        if self.excluded.iter().any(|entry| entry.matches(request))
            && request.host.entry_id != Some(WebhookEntry::PROBE_ID)
        {
            exemptions.push(&EXCLUDED);
        }
        Resolver {
            enforcement: self,
            exemptions,
        }
    }

    /// Whether it takes a lookup of the request's Namespace to tell which exemptions match.
    pub fn needs_labels(&self, request: &Request<'_>, now: Timestamp) -> bool {
        if !self.selects_by_labels {
            return false;
        }
        let subject = Subject::of(request);
        let is_undecided = |each: &Exemption| {
            let is_decided = request.host.entry_id.is_some() && self.is_in_the_configuration(each);
            each.selects_by_labels() && !is_decided && each.matches_but_for_labels(&subject, now)
        };
        subject.is_namespaced
            && subject.namespace_labels.is_none()
            && self.exemptions().any(is_undecided)
    }

    /// Keeps the excluded resources and the Namespaces that are exempt by their labels from being
    /// sent, so that an outage does not block them. Adds the RBAC for the other selectors.
    pub fn narrow(&self, description: &mut Description) {
        let (selected, looked_up): (Vec<_>, Vec<_>) = (self.exemptions())
            .filter(|each| each.selects_by_labels())
            .partition(|each| self.is_in_the_configuration(each));
        let is_excluded =
            exclusion::any_of(&self.excluded).filter(|it| it.len() <= LONGEST_CONDITION);
        for entry in (description.entries.iter_mut()).filter(|it| it.id != WebhookEntry::PROBE_ID) {
            let negations = selected.iter().flat_map(|each| each.negation());
            (entry.namespace_requirements).extend(negations.map(|it| json!(it)));
            let condition = is_excluded.iter().map(|it| format!("!({it})"));
            (entry.conditions).extend(condition.map(|it| ("not-in-exclude-resources", it)));
        }
        if !looked_up.is_empty() {
            (description.rbac).insert(RbacRule::new("get", "v1", "namespaces"));
        }
    }

    fn is_in_the_configuration(&self, exemption: &Exemption) -> bool {
        self.exempts_every_rule(exemption) && exemption.negation().is_some()
    }

    /// Whether any request can still be denied or patched.
    pub fn has_effect(&self) -> bool {
        let covers_all = |each: &Exemption| {
            self.covers_every_rule(each) && each.covers_every_request(&self.spec)
        };
        self.mode(self.spec.guard != Guard::Nothing) == Mode::Deny
            && !self.exemptions().any(covers_all)
    }

    pub fn exempt_namespaces(&self) -> Vec<String> {
        let whole = self
            .exemptions()
            .filter(|each| self.exempts_every_rule(each));
        let mut namespaces: Vec<_> = whole.flat_map(Exemption::whole_namespaces).collect();
        namespaces.sort();
        namespaces.dedup();
        namespaces
    }

    fn exemptions(&self) -> impl Iterator<Item = &Exemption> {
        (self.own_exemptions.iter()).map(|&place| &self.all_exemptions[place])
    }

    fn covers_every_rule(&self, exemption: &Exemption) -> bool {
        exemption.covers(None) && (exemption.is_named() || self.spec.guard == Guard::Nothing)
    }

    fn exempts_every_rule(&self, exemption: &Exemption) -> bool {
        !exemption.only_warns() && self.covers_every_rule(exemption)
    }
}

impl<'e> Resolver<'e> {
    /// Whether the rules need not even run.
    pub fn is_wholly_exempt(&self) -> bool {
        (self.exemptions.iter()).any(|each| self.enforcement.exempts_every_rule(each))
    }

    pub fn mode_of(&self, rule: &RuleName) -> Option<Mode> {
        self.treatment(Some(rule), false, Mode::Deny).mode
    }

    pub fn decide(&self, request: &Request<'_>, mut evaluation: Evaluation) -> Decision {
        let general = self.treatment(None, false, Mode::Deny);
        if general.mode.is_none() {
            evaluation.keep_only_violations();
        }
        let is_kept = |rule: &RuleName| self.mode_of(rule).is_some();
        evaluation.existing.retain(|each| is_kept(&each.rule));
        for result in &mut evaluation.others {
            if matches!(result.outcome, Outcome::NotChecked(_)) && !is_kept(&result.rule) {
                result.outcome = Outcome::Exempt;
            }
        }

        let mut violations: Vec<_> = (evaluation.take_violations().into_iter())
            .map(|violation| (self.treatment_of(&violation), violation))
            .collect();
        let unapplied = (evaluation.others.iter())
            .filter(|it| matches!(it.outcome, Outcome::Patch) && it.mode != Mode::Deny);
        let modes = violations
            .iter()
            .filter_map(|(treatment, _)| treatment.mode);
        let modes = modes.chain(unapplied.map(|it| it.mode));
        let strictest = modes.max_by_key(|mode| mode.strictness());
        let is_sole = |(treatment, violation): &(Treatment<'_>, Violation)| {
            violation.is_overriding && strictest.is_some() && treatment.mode == strictest
        };
        if let Some(sole) = violations.iter().position(is_sole) {
            violations = vec![violations.swap_remove(sole)];
            evaluation = Evaluation::default();
        }

        let covers_the_rest = general.mode.is_none() || !evaluation.patch.is_empty();
        let of_a_mutation = |result: &RuleResult| match result.outcome {
            Outcome::Patch | Outcome::Exempt => {
                (self.treatment(Some(&result.rule), false, Mode::Deny)).exemption
            }
            _ => None,
        };
        let exemption = (violations.iter().find_map(|(it, _)| it.exemption))
            .or_else(|| evaluation.others.iter().find_map(of_a_mutation))
            .or((general.exemption).filter(|_| violations.is_empty() && covers_the_rest));
        let exception = evaluation.others.iter().find_map(|it| match &it.outcome {
            Outcome::Excepted { exception, .. } => Some(format!("PolicyException {exception}")),
            _ => None,
        });
        let mut failures = Vec::new();
        for (treatment, violation) in violations {
            match treatment.mode {
                Some(mode) => failures.push((violation, mode)),
                None => {
                    let exempt =
                        RuleResult::new(violation.rule, Outcome::Exempt, violation.own_mode);
                    evaluation.others.push(exempt);
                }
            }
        }
        let Enforcement { spec, .. } = self.enforcement;
        let own_mode = self.enforcement.mode(spec.guard == Guard::Everything);
        let mode = strictest.or(general.mode).unwrap_or(own_mode);
        Decision {
            exemption: exemption.map(|it| it.reason.clone()).or(exception),
            ..Decision::new(failures, evaluation, mode, spec, request)
        }
    }

    fn treatment_of(&self, violation: &Violation) -> Treatment<'e> {
        self.treatment(
            Some(&violation.rule),
            violation.is_immutability,
            violation.own_mode,
        )
    }

    /// With no `rule`, it is that of the patch and the advice. The settings never raise `own_mode`.
    fn treatment(
        &self,
        rule: Option<&RuleName>,
        is_immutability: bool,
        own_mode: Mode,
    ) -> Treatment<'e> {
        let is_guarded = match self.enforcement.spec.guard {
            Guard::Nothing => false,
            Guard::Immutability => is_immutability,
            Guard::Everything => true,
        };
        let mode = self.enforcement.mode(is_guarded).at_most(own_mode);
        let applicable = (self.exemptions.iter().copied())
            .filter(|each| each.covers(rule) && (each.is_named() || !is_guarded));
        let widest = applicable.min_by_key(|each| {
            (
                each.only_warns(),
                !self.enforcement.exempts_every_rule(each),
            )
        });
        let (mode, exemption) = match widest {
            Some(exempting) if !exempting.only_warns() => (None, widest),
            Some(_) if mode == Mode::Deny => (Some(Mode::Warn), widest),
            _ => (Some(mode), None),
        };
        Treatment { mode, exemption }
    }
}

//! How one webhook's mode and exemptions turn a judgement into a decision.

use std::sync::Arc;

use jiff::Timestamp;

use crate::settings::{Exemption, Overrides, Subject};
use crate::{
    Decision, Evaluation, Finding, Guard, Mode, Outcome, Registration, Request, Settings,
    SettingsError, Violation,
};

#[derive(Debug)]
pub(crate) struct Enforcement {
    pub registration: Registration,
    pub overrides: Overrides,
    general_mode: Mode,
    /// Shared, since there may be thousands.
    all_exemptions: Arc<Vec<Exemption>>,
    /// The places of those that can relax any of this webhook.
    own_exemptions: Vec<usize>,
}

/// The enforcement of one request.
pub(crate) struct Case<'e> {
    enforcement: &'e Enforcement,
    /// Those that match it.
    exemptions: Vec<&'e Exemption>,
}

/// What the settings make of one rule, or of the patch.
struct Treatment<'e> {
    /// `None` if it is lifted.
    mode: Option<Mode>,
    /// The exemption that made a difference.
    exemption: Option<&'e Exemption>,
}

impl Enforcement {
    pub fn new(
        registration: Registration,
        settings: &Settings,
        overrides: Overrides,
    ) -> Result<Self, SettingsError> {
        Ok(Self {
            own_exemptions: settings.exemptions_for(&registration)?,
            all_exemptions: Arc::clone(&settings.exemptions),
            general_mode: settings.general.mode,
            registration,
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

    pub fn case(&self, request: &Request<'_>, now: Timestamp) -> Case<'_> {
        let mut exemptions = Vec::new();
        if !self.own_exemptions.is_empty() {
            let subject = Subject::of(request);
            exemptions.extend(self.exemptions().filter(|each| each.matches(&subject, now)));
        }
        Case {
            enforcement: self,
            exemptions,
        }
    }

    /// Whether any request can still be denied or patched.
    pub fn has_effect(&self) -> bool {
        let covers_all = |each: &Exemption| {
            self.reaches_every_rule(each) && each.covers_every_request(&self.registration)
        };
        self.mode(self.registration.guard != Guard::Nothing) == Mode::Deny
            && !self.exemptions().any(covers_all)
    }

    pub fn exempt_namespaces(&self) -> Vec<String> {
        let whole = self.exemptions().filter(|each| self.lifts_every_rule(each));
        let mut namespaces: Vec<_> = whole.flat_map(Exemption::whole_namespaces).collect();
        namespaces.sort();
        namespaces.dedup();
        namespaces
    }

    fn exemptions(&self) -> impl Iterator<Item = &Exemption> {
        (self.own_exemptions.iter()).map(|&place| &self.all_exemptions[place])
    }

    fn reaches_every_rule(&self, exemption: &Exemption) -> bool {
        exemption.covers(None)
            && (exemption.is_named() || self.registration.guard == Guard::Nothing)
    }

    fn lifts_every_rule(&self, exemption: &Exemption) -> bool {
        !exemption.only_warns() && self.reaches_every_rule(exemption)
    }
}

impl<'e> Case<'e> {
    /// Whether the rules need not even run.
    pub fn is_wholly_exempt(&self) -> bool {
        (self.exemptions.iter()).any(|each| self.enforcement.lifts_every_rule(each))
    }

    pub fn mode_of(&self, rule: &str) -> Option<Mode> {
        self.treatment(Some(rule), false, Mode::Deny).mode
    }

    pub fn decide(&self, request: &Request<'_>, mut evaluation: Evaluation) -> Decision {
        let general = self.treatment(None, false, Mode::Deny);
        if general.mode.is_none() {
            evaluation.keep_only_violations();
        }
        let is_kept = |rule| self.mode_of(rule).is_some();
        evaluation.existing.retain(|each| is_kept(each.rule));
        evaluation.unchecked.retain(|(rule, _)| is_kept(rule));

        let mut judged: Vec<_> = (evaluation.take_violations().into_iter())
            .map(|violation| (self.treatment_of(&violation), violation))
            .collect();
        let modes = judged.iter().filter_map(|(treatment, _)| treatment.mode);
        let modes = modes.chain(evaluation.mutation.withholding_mode());
        let strictest = modes.max_by_key(|mode| mode.strictness());
        let is_sole = |(treatment, violation): &(Treatment<'_>, Violation)| {
            violation.is_overriding && strictest.is_some() && treatment.mode == strictest
        };
        if let Some(sole) = judged.iter().position(is_sole) {
            judged = vec![judged.swap_remove(sole)];
            evaluation = Evaluation::default();
        }

        let spoke_for_all = general.mode.is_none() || !evaluation.patch.is_empty();
        let general_exemption = general
            .exemption
            .filter(|_| judged.is_empty() && spoke_for_all);
        let exemption = judged.iter().find_map(|(treatment, _)| treatment.exemption);
        let mut mutators = evaluation.mutation.policies.iter();
        let for_a_mutator =
            mutators.find_map(|(name, _)| self.treatment(Some(name), false, Mode::Deny).exemption);
        let exemption = exemption.or(for_a_mutator).or(general_exemption);
        if let Some(exemption) = exemption {
            evaluation.exemption = Some(exemption.reason.clone());
        }
        let findings = judged.into_iter().filter_map(|(treatment, violation)| {
            let mode = treatment.mode?;
            let outcome = if mode == Mode::Deny {
                Outcome::Denied
            } else {
                Outcome::WouldDeny
            };
            Some(Finding {
                violation,
                outcome,
                mode,
            })
        });
        let Enforcement { registration, .. } = self.enforcement;
        let own_mode = self
            .enforcement
            .mode(registration.guard == Guard::Everything);
        let mode = strictest.or(general.mode).unwrap_or(own_mode);
        Decision::new(findings.collect(), evaluation, mode, registration, request)
    }

    fn treatment_of(&self, violation: &Violation) -> Treatment<'e> {
        self.treatment(
            Some(violation.rule),
            violation.is_immutability,
            violation.own_mode(),
        )
    }

    /// With no `rule`, it is that of the patch and the advice. The settings never raise `own_mode`.
    fn treatment(
        &self,
        rule: Option<&str>,
        is_immutability: bool,
        own_mode: Mode,
    ) -> Treatment<'e> {
        let is_guarded = match self.enforcement.registration.guard {
            Guard::Nothing => false,
            Guard::Immutability => is_immutability,
            Guard::Everything => true,
        };
        let mode = self.enforcement.mode(is_guarded).at_most(own_mode);
        let applicable = (self.exemptions.iter().copied())
            .filter(|each| each.covers(rule) && (each.is_named() || !is_guarded));
        let widest = applicable
            .min_by_key(|each| (each.only_warns(), !self.enforcement.lifts_every_rule(each)));
        let (mode, exemption) = match widest {
            Some(lifting) if !lifting.only_warns() => (None, widest),
            Some(_) if mode == Mode::Deny => (Some(Mode::Warn), widest),
            _ => (Some(mode), None),
        };
        Treatment { mode, exemption }
    }
}

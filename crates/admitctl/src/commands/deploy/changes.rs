//! The policies' part of the plan, as a diff.

use std::collections::BTreeSet;
use std::fmt;

use admission_aws::write_step;
use admission_compiler::difference;
use admission_compiler::provenance::Provenance;
use admission_compiler::settings::SettingsFile;
use admission_install::native::{describe, is_disabled, record};
use admission_install::rbac;
use admission_placement::Place;
use serde_json::Value;

use super::policies::Policies;

impl fmt::Display for Policies<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hook, function) = (self.hook(), self.hook().function());
        let deployed = self.deployed.as_ref();
        let settings = difference::lines(
            &deployed.map(|it| it.slice(hook)).unwrap_or_default(),
            &self.settings.slice(hook),
        );
        if !settings.is_empty() {
            write_step(f, &format!("change the settings of {function}"), &settings)?;
        }
        let provenances = [
            deployed
                .map(|it| Provenance::of(it, hook))
                .unwrap_or_default(),
            Provenance::of(&self.settings, hook),
        ];
        for place in &self.placement.places {
            self.write_policy(f, place, &provenances)?;
        }

        let mut steps = Vec::new();
        let gone = provenances[0]
            .policies
            .keys()
            .filter(|it| !provenances[1].policies.contains_key(*it));
        steps.extend(gone.map(|name| format!("stop running {name}")));
        for policy in &self.placement.function.policies {
            let [named, _] = policy.sensitive_resources();
            if !named.is_empty() {
                steps.push(format!(
                    "send {} to {function}, since the policy {} names them",
                    named.join(" and "),
                    policy.name
                ));
            }
        }
        let [before, after] = [&self.granted, &self.rbac()]
            .map(|it| BTreeSet::from_iter(it.iter().map(ToString::to_string)));
        let role = rbac::name(self.phase);
        steps.extend(
            after
                .difference(&before)
                .map(|it| format!("let {function} {it}, by the ClusterRole {role}")),
        );
        steps.extend(
            before
                .difference(&after)
                .map(|it| format!("no longer let {function} {it}")),
        );
        // The record changes with everything else, so it is named only when it is new.
        let is_known_record =
            |it: &Value| record::is_of(it, self.phase) && self.before.find(it).is_some();
        let written = self
            .after
            .0
            .iter()
            .filter(|it| self.before.lacks(it) && !is_known_record(it));
        steps.extend(written.map(|it| match is_disabled(it) {
            true => format!("apply {}, which stays disabled", describe(it)),
            false => format!("apply {}", describe(it)),
        }));
        steps.extend(
            self.stale
                .0
                .iter()
                .map(|it| format!("delete {}", describe(it))),
        );
        if self.drops_function {
            steps.push(format!("remove {function}, which no policy needs"));
        }
        steps.iter().try_for_each(|it| write_step(f, it, &[]))
    }
}

impl Policies<'_> {
    /// A line for each, whether or not it changes, so that one meant for a test is noticed.
    pub fn exceptions_and_parameters(&self) -> impl Iterator<Item = String> {
        let documents = self
            .settings
            .policies()
            .exceptions_and_parameters(self.phase);
        documents.map(|it| {
            let role = match it.kind() {
                "PolicyException" => "",
                _ => "the parameter ",
            };
            let name = [it.namespace(), it.name()].join("/");
            let (name, file) = (name.trim_start_matches('/'), it.origin("").file);
            format!("use {role}{} {name}, from {file}", it.kind())
        })
    }

    /// Nothing, if it stays as it is.
    fn write_policy(
        &self,
        f: &mut fmt::Formatter<'_>,
        place: &Place,
        provenances: &[Provenance; 2],
    ) -> fmt::Result {
        let name = &place.policy;
        let place_name = |is_native| {
            if is_native {
                "the API server"
            } else {
                self.hook().function()
            }
        };
        let step = format!(
            "run {name} in {}: {}",
            place_name(place.is_native()),
            place.reason
        );
        let ([Some(before), Some(after)], Some(deployed)) = (
            provenances.each_ref().map(|it| it.policies.get(name)),
            &self.deployed,
        ) else {
            return write_step(f, &step, &[]);
        };
        let was_native = self.native_now.contains(name);
        let mut details = Vec::new();
        if place.is_native() && !was_native && !self.in_function_now.contains(name) {
            details.push("it is missing from the cluster".to_owned());
        } else if was_native != place.is_native() {
            details.push(format!(
                "place: {} -> {}",
                place_name(was_native),
                place_name(!was_native)
            ));
        }
        if before.mode != after.mode {
            details.push(format!(
                "mode: {} -> {}",
                before.mode.name(),
                after.mode.name()
            ));
        }
        details.extend(difference::lines(
            &self.documents(deployed, name),
            &self.documents(&self.settings, name),
        ));
        if details.is_empty() {
            Ok(())
        } else {
            write_step(f, &step, &details)
        }
    }

    /// A parameter that an earlier release deployed may be a Secret, and a plan ends up in CI's log.
    fn documents(&self, settings: &SettingsFile, name: &str) -> Value {
        let policy = settings
            .policies()
            .set(self.phase)
            .policies
            .iter()
            .find(|it| it.name == name);
        let mut documents = policy
            .map(|it| settings.policies().documents_of(it))
            .unwrap_or_default();
        for secret in documents
            .as_object_mut()
            .into_iter()
            .flat_map(|it| it.values_mut())
            .filter(|it| it["kind"] == "Secret")
        {
            *secret = format!(
                "(hidden, {})",
                admission_policy_load::digest(&secret.to_string())
            )
            .into();
        }
        documents
    }
}

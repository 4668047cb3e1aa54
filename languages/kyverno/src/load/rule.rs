//! One rule, as it was written or as autogen rewrote it.

use admission_policy::Phase;
use serde_json::Value;

use super::formats::{self, is_blank};
use super::parser::Parser;
use crate::program::{Action, Autogen, Body, ForEach, Mutation};

const LEAVE_IT: &str = "move the rule out of the policy files, and leave it to Kyverno";

impl Parser<'_> {
    /// The phase that the rule at `path` runs in, or of two, the one that is being loaded. What we cannot run is refused here.
    pub(super) fn phase_of(&mut self, path: &str, rule: &formats::Rule) -> Option<Phase> {
        let unsupported = [
            ("validate.manifests", &rule.validate.manifests, LEAVE_IT),
            (
                "validate.assert",
                &rule.validate.assert,
                "write it as a pattern, or in CEL",
            ),
        ];
        if let Some((key, _, advice)) = unsupported.iter().find(|(_, it, _)| !is_blank(it)) {
            return self.refuse(
                &format!("{path}.{key}"),
                format!("{key} is not supported: {advice}"),
            );
        }
        if !rule.verify_images.is_empty() {
            let is_alone =
                !rule.validate.is_given() && !rule.mutate.is_given() && is_blank(&rule.generate);
            self.require(
                is_alone,
                path,
                "it has verifyImages beside another action: make two rules of it",
            )?;
            let pins = rule
                .verify_images
                .iter()
                .any(|it| it.mutate_digest != Some(false));
            let is_pinning = pins && self.loader.phase == Phase::Mutate;
            return Some(if is_pinning {
                Phase::Mutate
            } else {
                Phase::Validate
            });
        }
        match (rule.validate.is_given(), rule.mutate.is_given()) {
            (false, false) if !is_blank(&rule.generate) => Some(Phase::Background),
            _ if !is_blank(&rule.generate) => self.refuse(
                path,
                "it has generate beside another action: make two rules of it",
            ),
            (false, true) if !is_blank(&rule.mutate.targets) => Some(Phase::Background),
            (true, false) => Some(Phase::Validate),
            (false, true) => Some(Phase::Mutate),
            (true, true) => self.refuse(
                path,
                "it has both validate and mutate: make two rules of it",
            ),
            (false, false) => self.refuse(
                path,
                "it does nothing: give it a check under validate, or a patch under mutate",
            ),
        }
    }

    pub(super) fn body(
        &mut self,
        path: &str,
        rule: &formats::Rule,
        autogen: Autogen,
        policy: &formats::Policy,
    ) -> Option<Body> {
        self.names.clear();
        let excludes = self.filters(&format!("{path}.exclude"), &rule.exclude);
        self.allow_namespace_lookup(excludes.iter().flatten());
        let match_conditions = match policy.webhook_configuration.match_conditions.as_slice() {
            [] => None,
            conditions => Some(self.match_conditions(conditions)?.into()),
        };
        let context = self.context(&format!("{path}.context"), &rule.context);
        let preconditions = self.optional_conditions(
            &format!("{path}.preconditions"),
            rule.preconditions.as_ref(),
        );
        let exceptions = self.exceptions(&autogen.rule_name(&rule.name));
        let action = match self.loader.phase {
            Phase::Mutate if !rule.verify_images.is_empty() => {
                (self.verify_images(path, rule)).map(|it| Action::Mutate(Mutation::PinImages(it)))
            }
            Phase::Validate => self
                .validation(path, rule, policy)
                .map(|it| Action::Validate(it.into())),
            Phase::Background => self
                .work(path, rule)
                .map(|it| Action::Background(it.into())),
            Phase::Mutate => self
                .mutation(&format!("{path}.mutate"), &rule.mutate)
                .map(Action::Mutate),
        };
        if !rule.cel_preconditions.is_empty() && rule.validate.cel.is_none() {
            let problem = "they have no effect without validate.cel: use preconditions";
            self.warn(&format!("{path}.celPreconditions"), problem);
        }
        Some(Body {
            excludes: excludes?,
            match_conditions,
            context: context?,
            preconditions: preconditions?,
            exceptions: exceptions?,
            action: action?,
            reads_roles: self.reads_roles,
        })
    }

    /// What every entry of a `foreach` has. `body` is parsed with the element and the context defined.
    pub(super) fn for_each<T>(
        &mut self,
        path: &str,
        list: &str,
        context: &[formats::ContextEntry],
        preconditions: Option<&Value>,
        body: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<ForEach<T>> {
        let list_path = format!("{path}.list");
        self.require(
            !list.contains("{{"),
            &list_path,
            "Kyverno fills in no variables here: write its JMESPath without {{ }}",
        )?;
        let list = self
            .text(&list_path, list)
            .and_then(|it| self.bare_query(&list_path, it, false));
        self.with_element(|parser| {
            let context = parser.context(&format!("{path}.context"), context);
            let preconditions =
                parser.optional_conditions(&format!("{path}.preconditions"), preconditions);
            Some(ForEach {
                body: body(parser)?,
                list: list?,
                element_scope: None,
                is_descending: false,
                context: context?,
                preconditions: preconditions?,
            })
        })
    }
}

//! PolicyExceptions, which each rule that they name takes in.

use admission_policy::{Document, Phase};
use wildmatch::WildMatch;

use super::parser::Parser;
use super::{Loader, Output, formats, namespace_of};
use crate::program::Exception;

pub(super) struct PolicyException<'a> {
    document: &'a Document,
    spec: formats::PolicyException,
}

impl<'a> PolicyException<'a> {
    pub fn read(document: &'a Document, output: &mut Output) -> Option<Self> {
        output.sources.push(document.clone());
        let spec = output.spec(document)?;
        Some(Self { document, spec })
    }

    /// Warns of the policies that it names and that do not exist.
    pub fn check(&self, loader: &Loader<'_>, policies: &[&Document], output: &mut Output) {
        let mut parser = Parser::new(loader, self.document, output);
        parser.require(
            !self.spec.exceptions.is_empty(),
            "spec.exceptions",
            "name at least one policy",
        );
        for (index, it) in self.spec.exceptions.iter().enumerate() {
            let name = &it.policy_name;
            if loader.phase == Phase::Validate && !policies.iter().any(|it| key_of(it) == *name) {
                let problem = format!(
                    "it has no effect: no ClusterPolicy or Policy {name:?} is among the policy files"
                );
                parser.warn(&format!("spec.exceptions[{index}].policyName"), problem);
            }
        }
    }

    fn names(&self, policy: &str, rule: &str) -> bool {
        let named = self
            .spec
            .exceptions
            .iter()
            .filter(|it| it.policy_name == policy);
        named
            .flat_map(|it| &it.rule_names)
            .any(|it| WildMatch::new(it).matches(rule))
    }
}

impl Parser<'_> {
    /// Those that name a rule of this policy. `rule` has its `autogen-` prefix.
    pub(super) fn exceptions(&mut self, rule: &str) -> Option<Vec<Exception>> {
        let policy = key_of(self.document);
        let naming = self
            .loader
            .exceptions
            .iter()
            .filter(|it| it.names(&policy, rule));
        let parsed = naming.map(|it| self.within(it.document, |parser| parser.exception(&it.spec)));
        Vec::from_iter(parsed).into_iter().collect()
    }

    fn exception(&mut self, written: &formats::PolicyException) -> Option<Exception> {
        self.each(
            "spec.podSecurity",
            &written.pod_security,
            |parser, path, it| {
                it.problem()
                    .map_or(Some(()), |problem| parser.refuse(path, problem))
            },
        )?;
        let Some(matches) = self.filters("spec.match", &written.matches)? else {
            return self.refuse("spec.match", "say which resources it is for");
        };
        let matches = matches.ignoring_selector_for_namespaces();
        self.allow_namespace_lookup([&matches]);
        Some(Exception {
            name: key_of(self.document),
            matches,
            conditions: self.optional_conditions("spec.conditions", written.conditions.as_ref())?,
            pod_security: written.pod_security.clone(),
        })
    }
}

/// `NAMESPACE/NAME`, or a ClusterPolicy's name.
fn key_of(document: &Document) -> String {
    match namespace_of(document) {
        "" => document.name().to_owned(),
        namespace => format!("{namespace}/{}", document.name()),
    }
}

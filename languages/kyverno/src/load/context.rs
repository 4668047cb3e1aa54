//! A rule's `context`, and the RBAC rules that its lookups need.

use admission_global_context::{Reference, Unresolved};
use admission_policy::{Lookup, Purpose};

use super::formats::{self, Method};
use super::parser::Parser;
use super::url_path::discovery_path;
use crate::context::{ApiCall, ContextEntry, Source};
use crate::template::Text;

const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

impl Parser<'_> {
    /// Parses the entries, and defines their names for what follows.
    pub(super) fn context(
        &mut self,
        path: &str,
        written: &[formats::ContextEntry],
    ) -> Option<Vec<ContextEntry>> {
        self.later_entries = written.iter().rev().map(|it| it.name.clone()).collect();
        self.each(path, written, |parser, path, entry| {
            parser.later_entries.pop();
            let parsed = parser.context_entry(path, entry);
            parser.names.push(entry.name.clone());
            parsed
        })
    }

    fn context_entry(
        &mut self,
        path: &str,
        written: &formats::ContextEntry,
    ) -> Option<ContextEntry> {
        self.require(
            !written.name.is_empty(),
            path,
            "a context entry needs a `name`",
        )?;
        let formats::ContextEntry {
            variable,
            config_map,
            api_call,
            global_reference,
            image_registry,
            ..
        } = written;
        let (key, source, jmes_path, default) = match (
            variable,
            config_map,
            api_call,
            global_reference,
            image_registry,
        ) {
            (Some(it), None, None, None, None) => {
                let value = it
                    .value
                    .as_ref()
                    .map(|it| self.template(&format!("{path}.variable.value"), it));
                let source = value
                    .map_or(Some(None), |it| it.map(Some))
                    .map(Source::Variable);
                ("variable", source, it.jmes_path.as_str(), &it.default)
            }
            (None, Some(it), None, None, None) => (
                "configMap",
                self.config_map(&format!("{path}.configMap"), it),
                "",
                &None,
            ),
            (None, None, Some(it), None, None) => (
                "apiCall",
                self.api_call(&format!("{path}.apiCall"), it),
                it.jmes_path.as_str(),
                &it.default,
            ),
            (None, None, None, Some(it), None) => {
                let source =
                    self.global_reference(&format!("{path}.globalReference.name"), &it.name);
                ("globalReference", source, it.jmes_path.as_str(), &None)
            }
            (None, None, None, None, Some(it)) => {
                let source = self.image_registry(&format!("{path}.imageRegistry"), it);
                ("imageRegistry", source, it.jmes_path.as_str(), &None)
            }
            _ => {
                let problem = "give exactly one of variable, configMap, apiCall, globalReference and imageRegistry";
                return self.refuse(path, problem);
            }
        };
        let (path, source) = (format!("{path}.{key}"), source?);
        if let Some(call) = source.api_call() {
            self.allow(&path, call)?;
        }
        let query_path = format!("{path}.jmesPath");
        let jmes_path = self.text(&query_path, jmes_path)?;
        let jmes_path = match source {
            _ if jmes_path.parts.is_empty() => None,
            Source::Variable(None) => {
                Some(self.bare_query(&query_path, jmes_path, default.is_some())?)
            }
            _ => Some(self.query_of_value(&query_path, jmes_path)?),
        };
        Some(ContextEntry {
            name: written.name.clone(),
            jmes_path,
            default: match default {
                Some(default) => Some(self.template(&format!("{path}.default"), default)?),
                None => None,
            },
            source,
        })
    }

    /// Adds the RBAC rule of a lookup. A Policy's lookup is checked again when it is filled in.
    fn allow(&mut self, path: &str, call: &ApiCall) -> Option<()> {
        let own = self.namespace;
        let spelt = |text: &Option<Text>| {
            text.as_ref()
                .map(|it| it.as_literal().unwrap_or(own).to_owned())
        };
        let (namespace, name) = (
            spelt(&call.namespace).unwrap_or_default(),
            spelt(&call.name),
        );
        if let Err(error) = call.ensure_within(own, &namespace, name.as_deref()) {
            return self.refuse(
                path,
                format!("{error}: name that namespace, or write a ClusterPolicy"),
            );
        }
        self.needs.lookups.insert(call.rbac_rule());
        Some(())
    }

    fn config_map(&mut self, path: &str, written: &formats::ConfigMap) -> Option<Source> {
        let namespaces = [&written.namespace, self.namespace, "default"];
        let namespace = namespaces.into_iter().find(|it| !it.is_empty())?;
        Some(Source::ConfigMap(ApiCall {
            api_version: "v1".to_owned(),
            resource: "configmaps".to_owned(),
            namespace: Some(self.text(&format!("{path}.namespace"), namespace)?),
            name: Some(self.text(&format!("{path}.name"), &written.name)?),
            ..ApiCall::default()
        }))
    }

    fn api_call(&mut self, path: &str, written: &formats::ApiCall) -> Option<Source> {
        let problem =
            "calls to services are not supported: put the data in a ConfigMap, and read that";
        self.require(
            written.service.is_none(),
            &format!("{path}.service"),
            problem,
        )?;
        if written.method == Method::Get {
            if let Some(url) = discovery_path(&written.url_path) {
                let problem = "a Policy reads only its own namespace: write a ClusterPolicy";
                self.require(
                    self.namespace.is_empty(),
                    &format!("{path}.urlPath"),
                    problem,
                )?;
                self.needs.lookups.insert(Lookup::discovery(&url).rbac_rule);
                return Some(Source::Discovery(url));
            }
            return self
                .url_path(&format!("{path}.urlPath"), &written.url_path)
                .map(Source::ApiCall);
        }
        let is_review = written.url_path.trim().trim_end_matches('/') == ACCESS_REVIEWS;
        let problem =
            format!("a policy may post only to {ACCESS_REVIEWS}: use GET for anything else");
        self.require(is_review, &format!("{path}.urlPath"), problem)?;
        let Some(index) = written.data.iter().position(|it| it.key == "spec") else {
            return self.refuse(
                &format!("{path}.data"),
                "a SubjectAccessReview needs a `spec`",
            );
        };
        self.needs
            .lookups
            .insert(Lookup::access_review(String::new()).rbac_rule);
        self.template(
            &format!("{path}.data[{index}].value"),
            &written.data[index].value,
        )
        .map(Source::AccessReview)
    }

    /// `name` is a GlobalContextEntry's, perhaps with a dot and one of its projections after it.
    fn global_reference(&mut self, path: &str, name: &str) -> Option<Source> {
        let resolve =
            |entry, projection| Reference::resolve(self.loader.documents.iter(), entry, projection);
        let resolved = match (resolve(name, ""), name.rsplit_once('.')) {
            (Err(Unresolved::NoEntry(_)), Some((entry, projection))) => resolve(entry, projection),
            (resolved, _) => resolved,
        };
        let (reference, document) = match resolved {
            Ok(found) => found,
            Err(Unresolved::NoEntry(_)) if self.loader.purpose == Purpose::Test => {
                let (entry, projection) = name.split_once('.').unwrap_or((name, ""));
                return Some(Source::Global(Reference::to_a_mock(
                    entry,
                    projection,
                    self.namespace,
                )));
            }
            Err(problem) => return self.refuse(path, problem),
        };
        let is_within = self.namespace.is_empty() || reference.namespace == self.namespace;
        self.require(
            is_within,
            path,
            "a Policy reads only entries for its own namespace: write a ClusterPolicy",
        )?;
        self.sources.push(document.clone());
        self.needs.lookups.insert(reference.rbac_rule());
        Some(Source::Global(reference))
    }
}

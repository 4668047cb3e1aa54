//! A `urlPath`, as a lookup. It was split when it was loaded, so a variable cannot leave its segment.

use admission::RbacRule;
use admission_go::json;
use admission_policy::{Lookup, Target, UnfilteredList};
use admission_value::{Budget, Error, ErrorKind, Projection, Result, Value};
use serde::{Deserialize, Serialize};

use super::projection::needed_by;
use super::selectors::{FieldRequirement, parse_field_selector, parse_label_selector};
use crate::template::{Query, Template, Text};
use crate::variables::Variables;

/// A GET of one object, or of a list.
#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiCall {
    pub api_version: String,
    pub resource: String,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub label_selector: Option<Text>,
    pub field_selector: Option<Text>,
    pub limit: Option<usize>,
}

impl ApiCall {
    pub fn rbac_rule(&self) -> RbacRule {
        let verb = if self.name.is_some() { "get" } else { "list" };
        RbacRule::new(verb, &self.api_version, &self.resource)
    }

    pub fn unfiltered_list(&self, query: Option<&Query>) -> Option<UnfilteredList> {
        let namespace = self.namespace.as_ref().map_or(Some(""), Text::as_literal);
        (self.name.is_none() && self.label_selector.is_none()).then(|| UnfilteredList {
            rbac_rule: self.rbac_rule(),
            namespace: namespace.map(str::to_owned),
            reads: item_reads(query),
        })
    }

    /// The API server's reply, or `None` for an object that does not exist. A list may have only
    /// what `query` reads of it.
    pub fn get<'a>(
        &'a self,
        query: Option<&Query>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let mut fill = |text: &'a Option<Text>| {
            text.as_ref()
                .map(|it| it.joined(variables, budget))
                .transpose()
        };
        let (namespace, name) = (fill(&self.namespace)?, fill(&self.name)?);
        let (labels, fields) = (fill(&self.label_selector)?, fill(&self.field_selector)?);
        // An empty segment would widen the lookup to every namespace.
        if namespace.as_deref() == Some("") {
            return Err(Error::failed("its namespace is empty"));
        }
        let namespace = namespace.unwrap_or_default();
        self.ensure_within(
            variables.input.rule.name.namespace(),
            &namespace,
            name.as_deref(),
        )?;

        let target = match name {
            Some(name) => Target::Name(name),
            None => Target::Labels(parse_label_selector(&labels.unwrap_or_default())?),
        };
        let mut lookup = Lookup::new(&self.api_version, &self.resource, &namespace, target);
        lookup.is_literal = self.is_literal();
        let finder = variables.input.finder;
        if self.name.is_some() {
            return Ok(Some(finder.one(&lookup)?).filter(|it| !matches!(it, Value::Null)));
        }
        let fields = parse_field_selector(fields.as_deref().unwrap_or_default())?;
        lookup.reads = (fields.iter()).fold(item_reads(query), |all, it| all.union(&it.reads()));
        let items = self.narrow(finder.list(&lookup)?, &fields, budget)?;
        Ok(Some(Value::object([
            ("apiVersion".into(), self.api_version.as_str().into()),
            ("items".into(), items),
            ("metadata".into(), Value::map(Vec::new())),
        ])))
    }

    /// A namespaced Policy reads what is in its namespace, and that Namespace itself.
    pub fn ensure_within(&self, own: &str, namespace: &str, name: Option<&str>) -> Result<()> {
        let is_own_namespace =
            self.api_version == "v1" && self.resource == "namespaces" && name == Some(own);
        match own.is_empty() || namespace == own || is_own_namespace {
            true => Ok(()),
            false => Err(outside_namespace(own)),
        }
    }

    /// Whether the policy spells out which objects it is for, so that a request cannot choose them.
    fn is_literal(&self) -> bool {
        let parts = [
            &self.namespace,
            &self.name,
            &self.label_selector,
            &self.field_selector,
        ];
        parts
            .into_iter()
            .flatten()
            .all(|it| it.as_literal().is_some())
    }

    /// Applies `fieldSelector` and `limit`, which a lookup does not have.
    fn narrow<'a>(
        &self,
        list: Value<'a>,
        fields: &[FieldRequirement<'_>],
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let (Value::List(items), true) = (&list, !fields.is_empty() || self.limit.is_some()) else {
            return Ok(list);
        };
        budget.spend(items.len() * (1 + fields.len()))?;
        let selected = items
            .iter()
            .filter(|item| fields.iter().all(|it| it.selects(item)));
        Ok(Vec::from_iter(selected.take(self.limit.unwrap_or(usize::MAX)).cloned()).into())
    }
}

/// What `query` reads of each item of a list.
fn item_reads(query: Option<&Query>) -> Projection {
    let Some(Query::Parsed(expression)) = query else {
        return Projection::Whole;
    };
    let of_list = needed_by(expression.node(), &Projection::Whole);
    // By these, an object in admitctl's input hides the cluster's.
    let [name, namespace] =
        ["name", "namespace"].map(|it| Projection::field(it, Projection::Whole));
    (of_list.of_field("items").of_items())
        .union(&Projection::field("metadata", name.union(&namespace)))
}

/// Posts a SubjectAccessReview.
pub fn review_access<'a>(
    spec: &'a Template,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Option<Value<'a>>> {
    let spec = spec.fill(variables, budget)?;
    let own = variables.input.rule.name.namespace();
    let namespace = spec
        .member("resourceAttributes")
        .and_then(|it| it.member("namespace"));
    if !own.is_empty() && namespace.and_then(Value::as_str) != Some(own) {
        return Err(outside_namespace(own));
    }
    let lookup = Lookup::access_review(json::marshal(&spec, budget)?);
    Ok(Some(variables.input.finder.one(&lookup)?).filter(|it| !matches!(it, Value::Null)))
}

/// It is a lookup's failure and no expression's, so that neither `foreach` nor `default` hides it.
fn outside_namespace(own: &str) -> Error {
    let message = format!("a Policy in the namespace {own} cannot read outside that namespace");
    Error::new(ErrorKind::Unavailable, message)
}

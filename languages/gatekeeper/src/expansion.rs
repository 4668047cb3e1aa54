//! ExpansionTemplates: a workload is reviewed as the objects that it will make, too.
//! <https://open-policy-agent.github.io/gatekeeper/website/docs/expansion>

use admission::Mode;
use admission_patch::differs;
use admission_policy::Input;
use admission_value::{Error, Result, Value};
use serde::{Deserialize, Serialize};

use crate::matching::ApplyTo;
use crate::mutator::Mutator;
use crate::review::{Review, metadata, object_of, text_at};

/// Bounds the work where several templates apply at each of several levels.
const MOST_GENERATED: usize = 64;

/// The ExpansionTemplates that can generate a kind which one constraint matches.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Expansions {
    pub templates: Vec<Expansion>,
    /// The mutators that may change a generated object, in the order in which they run.
    pub mutators: Vec<Mutator>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Expansion {
    pub name: String,
    pub apply_to: Vec<ApplyTo>,
    /// The keys that lead to the generated object, with dots between them.
    pub template_source: String,
    /// The group, version and kind of the generated object.
    pub generates: [String; 3],
    /// It takes the place of the constraint's own action.
    pub mode: Option<Mode>,
}

impl Expansions {
    /// The objects that are generated from the review's, and from those in turn, once mutated.
    /// A workload that is being deleted generates none.
    pub fn generate<'a>(
        &'a self,
        original: &Review<'a>,
        input: &Input<'_, 'a>,
    ) -> Result<Vec<(&'a Expansion, Review<'a>)>> {
        if self.templates.is_empty() || original.operation() == "DELETE" {
            return Ok(Vec::new());
        }
        let (mut generated, mut parents) = (Vec::new(), vec![original.clone()]);
        while let Some(parent) = parents.pop() {
            for expansion in self
                .templates
                .iter()
                .filter(|it| it.applies_to(parent.kind()))
            {
                if generated.len() == MOST_GENERATED {
                    let message = format!(
                        "the ExpansionTemplates generate more than {MOST_GENERATED} objects"
                    );
                    return Err(Error::failed(message));
                }
                let review =
                    self.mutated(Review::of_generated(expansion.object(&parent)?), input)?;
                parents.push(review.clone());
                generated.push((expansion, review));
            }
        }
        Ok(generated)
    }

    fn mutated<'a>(&'a self, mut review: Review<'a>, input: &Input<'_, 'a>) -> Result<Review<'a>> {
        let mut changed_by = Vec::new();
        for _ in 0..=self.mutators.len() {
            let before = review.object.clone();
            changed_by.clear();
            for mutator in &self.mutators {
                let object = mutator.apply(&review, input)?;
                if let Some(object) = object.filter(|it| differs(it, &review.object)) {
                    changed_by.push(mutator.name.as_str());
                    review.object = object;
                }
            }
            if !differs(&before, &review.object) {
                return Ok(review);
            }
        }
        Err(Error::failed(admission_policy::not_converging(&changed_by)))
    }
}

impl Expansion {
    pub fn applies_to(&self, kind: [&str; 3]) -> bool {
        self.apply_to.iter().any(|it| it.has(kind))
    }

    /// It is named after its parent, is in its namespace, and is owned by it.
    fn object<'a>(&'a self, parent: &Review<'a>) -> Result<Value<'a>> {
        let mut keys = self.template_source.split('.');
        let source = keys.try_fold(&parent.object, |value, key| value.member(key));
        let Some(source @ Value::Map(_)) = source else {
            let (name, field) = (&self.name, &self.template_source);
            let message =
                format!("the ExpansionTemplate {name} could not find source field {field:?}");
            return Err(Error::failed(message));
        };
        let [group, version, kind] = &self.generates;
        let text = |text: &str| Value::from(text.to_owned());
        let parent_name = metadata(&parent.object, "name");
        let name = format!("{parent_name}-{kind}").to_lowercase();
        let written = source.member("metadata").unwrap_or(&Value::Null);
        let mut own = written.with_member(&"name".into(), Some(name.into()));
        // A cluster-scoped parent leaves the namespace that its template names.
        if !parent.namespace().is_empty() {
            own = own.with_member(&"namespace".into(), Some(text(parent.namespace())));
        }
        if !parent_name.is_empty() {
            let owners = with_owner(written.member("ownerReferences"), &parent.object);
            own = own.with_member(&"ownerReferences".into(), Some(owners));
        }
        let api_version = format!("{group}/{version}");
        Ok(source
            .with_member(
                &"apiVersion".into(),
                Some(text(api_version.trim_start_matches('/'))),
            )
            .with_member(&"kind".into(), Some(kind.as_str().into()))
            .with_member(&"metadata".into(), Some(own)))
    }
}

/// The `ownerReferences` that a template has, with one for `parent` unless that is among them.
fn with_owner<'a>(written: Option<&Value<'a>>, parent: &Value<'a>) -> Value<'a> {
    let mut owners = match written {
        Some(Value::List(owners)) => owners.to_vec(),
        _ => Vec::new(),
    };
    let fields = [
        ("apiVersion", text_at(parent, "apiVersion")),
        ("kind", text_at(parent, "kind")),
        ("name", metadata(parent, "name")),
    ];
    let is_the_parent = |owner: &Value<'_>| {
        fields
            .iter()
            .all(|(key, text)| text_at(owner, key) == *text)
    };
    if !owners.iter().any(is_the_parent) {
        let fields = fields.into_iter().chain([("uid", "")]);
        owners.push(object_of(
            fields.map(|(key, text)| (key, text.to_owned().into())),
        ));
    }
    owners.into()
}

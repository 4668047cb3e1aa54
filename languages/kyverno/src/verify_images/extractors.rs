//! Finds the images in an object: those of its containers, or those that `imageExtractors` point at.

use admission_jmespath::{Expression, ImageInfo};
use admission_policy::images::CONTAINER_LISTS;
use admission_value::{Budget, Error, Result, Value};
use serde::{Deserialize, Serialize};

use crate::errors::ResultExt;
use crate::images::pod_spec_path;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Extractor {
    pub kind: String,
    /// To the maps that hold an image. `*` is every item or member.
    pub path: Vec<String>,
    /// The member that tells those maps apart. If it is empty, their places do.
    pub key: String,
    /// The member that is the image.
    pub value: String,
    /// It makes an image's name of that member.
    pub jmes_path: Option<Expression>,
}

/// An image in an object.
pub struct Image {
    pub written: String,
    pub parts: ImageInfo,
    pub pointer: String,
    /// Which of the object's images it is, whatever their order.
    place: (usize, String),
}

impl Image {
    /// As Kyverno's messages have it, which are made before a tag is pinned.
    pub fn name(&self) -> String {
        match self.parts.tag.is_empty() {
            true => self.parts.to_string(),
            false => self.parts.reference_with_tag(),
        }
    }

    /// Whether `other`, of the old object, is the same image in the same place.
    pub fn is_unchanged_from(&self, other: &Self) -> bool {
        (&self.place, &self.written) == (&other.place, &other.written)
    }

    /// Those of `object`, by the `extractors` for its kind if there are any.
    pub fn all_in(
        object: &Value<'_>,
        extractors: &[Extractor],
        budget: &mut Budget,
    ) -> Result<Vec<Self>> {
        let kind = object.member("kind").and_then(Value::as_str);
        let mut chosen = Vec::from_iter(
            extractors
                .iter()
                .filter(|it| Some(it.kind.as_str()) == kind),
        );
        let of_containers = pod_spec_path(object)
            .filter(|_| chosen.is_empty())
            .map(|spec| {
                CONTAINER_LISTS.map(|list| Extractor {
                    kind: String::new(),
                    path: spec
                        .iter()
                        .chain(&[list, "*"])
                        .map(|it| (*it).to_owned())
                        .collect(),
                    key: "name".to_owned(),
                    value: "image".to_owned(),
                    jmes_path: None,
                })
            });
        chosen.extend(of_containers.iter().flatten());

        let mut images = Vec::new();
        for (number, extractor) in chosen.into_iter().enumerate() {
            let mut holders = Vec::new();
            collect(object, &extractor.path, String::new(), &mut holders, budget)?;
            for (pointer, holder) in holders {
                images.extend(extractor.image(number, pointer, holder, budget)?);
            }
        }
        Ok(images)
    }
}

impl Extractor {
    fn image(
        &self,
        number: usize,
        pointer: String,
        holder: &Value<'_>,
        budget: &mut Budget,
    ) -> Result<Option<Image>> {
        let is_given = |it: &&Value<'_>| it.as_str().is_some_and(|it| !it.trim().is_empty());
        let Some(value) = holder.member(&self.value).filter(is_given) else {
            return Ok(None);
        };
        let value = match &self.jmes_path {
            Some(expression) => expression.search_value(value, budget)?,
            None => value.clone(),
        };
        let written = value
            .as_str()
            .ok_or_else(|| Error::failed("an image extractor's jmesPath must give a string"))?;
        budget.spend(written.len())?;
        let key = holder.member(&self.key).and_then(Value::as_str);
        Ok(Some(Image {
            parts: ImageInfo::parse(written).context(|| format!("invalid image '{written}'"))?,
            written: written.to_owned(),
            place: (number, key.unwrap_or(&pointer).to_owned()),
            pointer: step(&pointer, &self.value),
        }))
    }
}

/// Adds the values at `path` below `value`, each with its JSON pointer.
fn collect<'v, 'a>(
    value: &'v Value<'a>,
    path: &[String],
    pointer: String,
    found: &mut Vec<(String, &'v Value<'a>)>,
    budget: &mut Budget,
) -> Result<()> {
    budget.spend(1)?;
    let Some((first, rest)) = path.split_first() else {
        found.push((pointer, value));
        return Ok(());
    };
    let children = match (first.as_str(), value) {
        (_, Value::Null) => Vec::new(),
        ("*", Value::List(items)) => Vec::from_iter(
            items
                .iter()
                .enumerate()
                .map(|(index, it)| (index.to_string(), it)),
        ),
        ("*", Value::Map(members)) => Vec::from_iter(
            members
                .iter()
                .filter_map(|(key, it)| Some((key.as_str()?.to_owned(), it))),
        ),
        (key, Value::Map(_)) => Vec::from_iter(value.member(key).map(|it| (key.to_owned(), it))),
        _ => {
            return Err(Error::failed(format!(
                "failed to extract images: {pointer} is {}",
                value.type_name()
            )));
        }
    };
    (children.into_iter())
        .try_for_each(|(key, child)| collect(child, rest, step(&pointer, &key), found, budget))
}

fn step(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

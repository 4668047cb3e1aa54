//! The `images` variable: the parts of each container's image, by its list and its name.

use admission_jmespath::ImageInfo;
use admission_policy::images::CONTAINER_LISTS;
use admission_value::{Budget, Error, Result, Value};

use crate::errors::ResultExt;

/// Where a Pod or one of its controllers has its containers.
pub fn pod_spec_path(object: &Value<'_>) -> Option<&'static [&'static str]> {
    pod_spec_path_of_kind(object.member("kind")?.as_str()?)
}

/// As [`pod_spec_path`], by the name of the kind.
pub fn pod_spec_path_of_kind(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        "Pod" => &["spec"],
        "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
        "DaemonSet"
        | "Deployment"
        | "Job"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet" => &["spec", "template", "spec"],
        _ => return None,
    })
}

/// It is undefined for an object with no images.
pub fn variable<'a>(object: &Value<'a>, budget: &mut Budget) -> Result<Option<Value<'a>>> {
    let Some(path) = pod_spec_path(object) else {
        return Ok(None);
    };
    let spec = path.iter().try_fold(object, |it, key| it.member(key));
    let mut lists = Vec::new();
    for list in CONTAINER_LISTS {
        let Some(Value::List(containers)) = spec.and_then(|it| it.member(list)) else {
            continue;
        };
        let mut images = Vec::new();
        for (index, container) in containers.iter().enumerate() {
            let image = container.member("image").and_then(Value::as_str);
            let Some(image) = image.filter(|it| !it.trim().is_empty()) else {
                continue;
            };
            let name = container.member("name").filter(|it| it.as_str().is_some());
            let name = name.ok_or_else(|| Error::failed("a container has no name"))?;
            budget.spend(image.len())?;
            let parts = ImageInfo::parse(image).context(|| format!("invalid image '{image}'"))?;
            let pointer = format!("/{}/{list}/{index}/image", path.join("/"));
            images.push((name.clone(), describe(parts, pointer)));
        }
        lists.extend((!images.is_empty()).then(|| (list.into(), Value::map(images))));
    }
    Ok((!lists.is_empty()).then(|| Value::map(lists)))
}

pub fn describe<'a>(image: ImageInfo, pointer: String) -> Value<'a> {
    let members = [
        ("reference", image.to_string()),
        ("referenceWithTag", image.reference_with_tag()),
        ("registry", image.registry),
        ("path", image.path),
        ("name", image.name),
        ("tag", image.tag),
        ("digest", image.digest),
        ("jsonPointer", pointer),
    ];
    let present = members.into_iter().filter(|(_, text)| !text.is_empty());
    Value::object(present.map(|(key, text)| (key.into(), text.into())))
}

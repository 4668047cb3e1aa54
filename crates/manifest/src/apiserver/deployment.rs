//! What keeps the API server from decoding a Deployment.

use admission::{Quantity, QuantityError, quote, shorten};
use k8s_openapi::api::apps::v1::Deployment;
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use super::field_errors::{FieldErrors, Path};
use super::without_nulls;

pub fn validate(deployment: &Value, errors: &mut FieldErrors) {
    check_types(deployment, errors);
    check_quantities(deployment, &Path::Root, errors);
}

/// Finds such mistakes as `value: yes` in `env`, which is a boolean where text belongs.
fn check_types(deployment: &Value, errors: &mut FieldErrors) {
    // Copying and tracking the path have a cost, so they wait for a failure.
    if Deployment::deserialize(deployment).is_err()
        && let Err(error) =
            serde_path_to_error::deserialize::<_, Deployment>(without_nulls(deployment))
    {
        let (path, message) = (path_in(deployment, error.path()), error.inner().to_string());
        let fix = "give it a value of its type. Text such as yes or 80 needs quotes";
        errors.add(path, shorten(&message, 200), fix);
    }
}

/// Spells a path through [`without_nulls`] with the indexes that `value` itself has.
fn path_in(mut value: &Value, path: &serde_path_to_error::Path) -> String {
    let mut spelled = String::new();
    for segment in path {
        if let Segment::Seq { index } = *segment {
            let items = value.as_array().into_iter().flatten().enumerate();
            let kept = items.filter(|(_, item)| !item.is_null()).nth(index);
            let index = kept.map_or(index, |(index, _)| index);
            spelled += &format!("[{index}]");
            value = &value[index];
        } else {
            let key = segment.to_string();
            spelled += &format!(".{key}");
            value = &value[key];
        }
    }
    spelled.trim_start_matches('.').to_owned()
}

fn check_quantities(value: &Value, path: &Path<'_>, errors: &mut FieldErrors) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check_quantities(item, &Path::Item(path, index), errors);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                check_quantities(value, &Path::Field(path, key), errors);
            }
        }
        Value::String(text)
            if is_quantity(path)
                && matches!(text.parse::<Quantity>(), Err(QuantityError::Malformed)) =>
        {
            let message = format!("{} is not a quantity", quote(text));
            errors.add(path, &message, "write it like 500m, 1G or 1Gi");
        }
        _ => {}
    }
}

fn is_quantity(path: &Path<'_>) -> bool {
    use Path::Field;
    matches!(
        path,
        Field(
            Field(Field(_, "resources"), "requests" | "limits") | Field(_, "overhead"),
            _
        ) | Field(Field(_, "emptyDir"), "sizeLimit")
            | Field(Field(_, "resourceFieldRef"), "divisor")
    )
}

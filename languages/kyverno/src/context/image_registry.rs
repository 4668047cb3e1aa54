//! An `imageRegistry` entry: an image's manifest and configuration.

use admission_jmespath::ImageInfo;
use admission_policy::images::{Credentials, Registries};
use admission_value::{Budget, Result, Value};

use crate::template::Text;
use crate::variables::Variables;

pub(super) fn fetch<'a>(
    image: &'a Text,
    credentials: &Credentials,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let image = image.fill_string(variables, budget)?;
    let found = Registries::new(variables.input.finder, credentials, true).metadata(&image)?;
    let name = found.reference;
    let resolved = format!("{}/{}@{}", name.registry, name.repository, found.digest);
    let ImageInfo { tag, digest, .. } = ImageInfo::parse(&image)?;
    let identifier = [tag, digest].join("@").trim_matches('@').to_owned();
    let members = [
        ("image", (*image).to_owned().into()),
        ("resolvedImage", resolved.into()),
        ("registry", name.registry.into()),
        ("repository", name.repository.into()),
        ("identifier", identifier.into()),
        ("manifestList", found.index),
        ("manifest", found.manifest),
        ("configData", found.config),
    ];
    Ok(Value::object(
        members.map(|(key, value)| (key.into(), value)),
    ))
}

//! A test's `globalContextEntries`, which stand in for the GlobalContextEntries of their names.

use std::path::{Path, PathBuf};

use admission::KnownObjects;
use admission_global_context::{GROUP, KIND, MOCKS};
use admission_policy::Document;
use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};

use super::documents;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mock {
    name: String,
    data: Option<Value>,
    resources: Option<Vec<Value>>,
    resourcefiles: Option<Vec<PathBuf>>,
    fieldpath: Option<String>,
    #[serde(default)]
    projections: Vec<Projection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Projection {
    name: String,
    path: String,
}

impl Mock {
    pub fn replaces(&self, document: &Document) -> bool {
        (
            document.group_and_version().0,
            document.kind(),
            document.name(),
        ) == (GROUP, KIND, &self.name)
    }

    /// Puts it where policies look for it. Its files are relative to `folder`.
    pub fn add_to(&self, known: &mut KnownObjects, folder: &Path) -> Result<()> {
        let data = match (&self.data, &self.resources, &self.resourcefiles) {
            (Some(data), None, None) => data.clone(),
            (None, Some(resources), None) => resources.clone().into(),
            (None, None, Some(files)) => documents(folder, files)?
                .iter()
                .map(|it| it.value().clone())
                .collect(),
            _ => bail!(
                "globalContextEntries: {:?} needs exactly one of data, resources and resourceFiles",
                self.name
            ),
        };
        let mut mock = json!({"metadata": {"name": self.name}, "data": data});
        if let Some(query) = &self.fieldpath {
            mock["fieldPath"] = json!(query);
        }
        for Projection { name, path } in &self.projections {
            mock["projections"][name] = json!(path);
        }
        known.insert(GROUP, MOCKS, &mock);
        Ok(())
    }
}

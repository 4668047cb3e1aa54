//! Evaluates templates for `tests/differential`.
//!
//! The first line of standard input is a list of the inventory's objects. Each further line has
//! `modules`, `version` and `inputs`, and gets a line with one answer for each input.

use std::error::Error;
use std::io::stdin;
use std::time::{Duration, Instant};

use admission::Raw;
use admission_rego::{Inventory, Program, Selection, Synced, Version};
use admission_value::{Budget, Projection, Value};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Case<'a> {
    modules: Vec<String>,
    version: Version,
    #[serde(borrow)]
    inputs: Vec<Raw<'a>>,
}

/// Each object, and the fields of it that the program says it reads. It gives no more than it is
/// asked for, so that too narrow a selection or projection changes a result.
struct Objects<'a>(Vec<(Raw<'a>, Raw<'a>)>);

impl<'a> Inventory<'a> for Objects<'a> {
    fn objects(&self, wanted: &Selection<String>) -> admission_value::Result<Vec<Synced<'a>>> {
        let all = self.0.iter().map(|&(json, trimmed)| {
            let text = |path: &[&str]| {
                let found = path.iter().try_fold(json, |json, key| json.member(key));
                found.and_then(Raw::string).unwrap_or_default().into_owned()
            };
            Synced {
                namespace: text(&["metadata", "namespace"]),
                api_version: text(&["apiVersion"]),
                kind: text(&["kind"]),
                name: text(&["metadata", "name"]),
                object: trimmed.into(),
            }
        });
        let fits =
            |wanted: &Option<String>, key: &String| wanted.as_ref().is_none_or(|it| it == key);
        Ok(Vec::from_iter(all.filter(|it| {
            wanted.is_namespaced != Some(it.namespace.is_empty())
                && fits(&wanted.namespace, &it.namespace)
                && fits(&wanted.api_version, &it.api_version)
                && fits(&wanted.kind, &it.kind)
                && fits(&wanted.name, &it.name)
        })))
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut lines = stdin().lines();
    let objects = lines.next().ok_or("the inventory is missing")??;
    for line in lines {
        let line = line?;
        let case: Case<'_> = serde_json::from_str(&line)?;
        let modules = Vec::from_iter(case.modules.iter().map(String::as_str));
        let program = Program::compile(&modules, case.version);
        let mut trimmed = String::new();
        let reads = program.as_ref().map(|it| it.inventory_reads().clone());
        Projection::items(reads.unwrap_or_default())
            .write(serde_json::from_str(&objects)?, &mut trimmed);
        let [whole, trimmed] =
            [&objects, &trimmed].map(|it| serde_json::from_str::<Vec<Raw<'_>>>(it));
        let inventory = Objects(whole?.into_iter().zip(trimmed?).collect());
        let answers = case.inputs.iter().map(|&input| {
            let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
            let now = jiff::Timestamp::now();
            match program
                .as_ref()
                .map(|it| it.violations(&Value::from(input), &inventory, now, &mut budget))
            {
                Ok(Ok(messages)) => json!({"messages": messages}),
                Ok(Err(error)) => json!({"error": error.to_string()}),
                Err(error) => json!({"refused": error.to_string()}),
            }
        });
        println!("{}", json!(Vec::from_iter(answers)));
    }
    Ok(())
}

//! What the template says of its parameters. CloudFormation would object only after the build.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::parameters::{Parameters, value};

/// The template's `Rules`: each parameter, when it is set, needs one of the others.
const NEEDS: [(&str, &[&str]); 2] = [
    ("DomainName", &["HostedZoneId", "CertificateArn"]),
    ("SubnetIds", &["SecurityGroupIds"]),
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Declarations {
    parameters: BTreeMap<String, Declaration>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Declaration {
    r#type: String,
    default: Value,
    allowed_values: Vec<Value>,
    allowed_pattern: Option<String>,
    min_value: Option<i64>,
    max_value: Option<i64>,
}

impl Declarations {
    pub fn read(template: &str) -> Result<Self> {
        serde_saphyr::from_str(template).context("cannot read the parameters of template.yaml")
    }

    pub fn defaults(&self) -> Parameters {
        self.parameters
            .iter()
            .map(|(name, it)| (name.clone(), text(&it.default)))
            .collect()
    }

    /// Gives `parameters` the user's values, if CloudFormation would take them.
    pub fn assign(
        &self,
        parameters: &mut Parameters,
        assignments: &[(String, String)],
    ) -> Result<()> {
        for (name, value) in assignments {
            // The SAM CLI would pass over a misspelt name in silence.
            let declaration = self
                .parameters
                .get(name)
                .with_context(|| format!("template.yaml has no parameter {name:?}"))?;
            declaration
                .ensure_allows(value)
                .with_context(|| format!("{name} cannot be {value:?}"))?;
            parameters.insert(name.clone(), value.clone());
        }
        let is_set = |name: &str| !value(parameters, name).is_empty();
        for (name, needed) in NEEDS {
            ensure!(
                !is_set(name) || needed.iter().any(|it| is_set(it)),
                "{name} needs {}",
                needed.join(" or ")
            );
        }
        Ok(())
    }
}

impl Declaration {
    fn ensure_allows(&self, value: &str) -> Result<()> {
        let allowed = Vec::from_iter(self.allowed_values.iter().map(text));
        ensure!(
            allowed.is_empty() || allowed.iter().any(|it| it == value),
            "it must be one of {}",
            allowed.join(", ")
        );
        if let Some(pattern) = &self.allowed_pattern {
            ensure!(
                Regex::new(&format!("^(?:{pattern})$"))?.is_match(value),
                "it must match {pattern}"
            );
        }
        if self.r#type == "Number" {
            let number: i64 = value.parse().ok().context("it must be a whole number")?;
            let (least, most) = (
                self.min_value.unwrap_or(i64::MIN),
                self.max_value.unwrap_or(i64::MAX),
            );
            ensure!(number >= least, "it must be at least {least}");
            ensure!(number <= most, "it must be at most {most}");
        }
        Ok(())
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

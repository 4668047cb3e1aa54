//! A ConstraintTemplate: its kind, the schema of its parameters, and its Rego or its CEL.

use admission::Origin;
use admission_policy::{Diagnostic, Document};
use admission_rego::{Location, Version};
use serde::Deserialize;
use serde_json::Value;

use super::Loader;

const TARGET: &str = "admission.k8s.gatekeeper.sh";
const TARGET_PATH: &str = "spec.targets[0]";
pub const KIND_POINTER: &str = "/spec/crd/spec/names/kind";

pub struct Template<'d> {
    pub document: &'d Document,
    pub schema: &'d Value,
    /// Whether its CRD keeps the parameters that the schema does not name.
    pub has_legacy_schema: bool,
    pub code: Code,
}

pub enum Code {
    Rego(Box<RegoSource>, Box<admission_rego::Program>),
    /// The path of its `source`.
    Cel(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RegoSource {
    pub rego: String,
    pub libs: Vec<String>,
    pub version: Version,
    /// Where these fields are in the template.
    #[serde(skip)]
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    target: String,
    rego: String,
    code: Vec<Engine>,
}

#[derive(Deserialize)]
struct Engine {
    engine: String,
}

impl RegoSource {
    pub fn modules(&self) -> Vec<&str> {
        [&self.rego]
            .into_iter()
            .chain(&self.libs)
            .map(String::as_str)
            .collect()
    }

    fn path_of(&self, location: Location) -> String {
        match location.module {
            0 => format!("{}.rego", self.path),
            module => format!("{}.libs[{}]", self.path, module - 1),
        }
    }

    /// The line in the file where the Rego is a block of YAML, and otherwise that of its key.
    pub fn origin(&self, template: &Document, location: Location) -> Origin {
        template.origin(&format!(
            "{}[{}]",
            self.path_of(location),
            location.line - 1
        ))
    }

    pub fn diagnostic(&self, template: &Document, location: Location, problem: &str) -> Diagnostic {
        let problem = format!("line {} of the Rego: {problem}", location.line);
        Diagnostic {
            origin: self.origin(template, location),
            ..template.diagnostic(&self.path_of(location), problem)
        }
    }
}

impl<'d> Loader<'d> {
    pub(super) fn template(&mut self, document: &'d Document) -> Option<Template<'d>> {
        let (spec, version) = (&document.value()["spec"], document.group_and_version().1);
        if !["v1", "v1beta1", "v1alpha1"].contains(&version) {
            self.refuse(
                document,
                "apiVersion",
                "the versions are v1, v1beta1 and v1alpha1",
            );
        }
        if document.text(KIND_POINTER).is_empty() {
            self.refuse(document, "spec.crd.spec.names.kind", "a kind is required");
        }
        let target: Target = self.read(document, TARGET_PATH)?;
        if target.target != TARGET || spec["targets"].get(1).is_some() {
            self.refuse(
                document,
                "spec.targets",
                format!("exactly one target is required: {TARGET}"),
            );
            return None;
        }
        let source_of = |name: &str| {
            let index = target.code.iter().position(|it| it.engine == name)?;
            Some(format!("{TARGET_PATH}.code[{index}].source"))
        };
        // Gatekeeper prefers CEL, and then the `rego` field, which it copies into `code` as v0.
        let code = match (source_of("K8sNativeValidation"), source_of("Rego")) {
            (Some(path), _) => Code::Cel(path),
            _ if !target.rego.is_empty() => self.rego(document, TARGET_PATH.to_owned())?,
            (None, Some(path)) => self.rego(document, path)?,
            (None, None) => {
                let problem =
                    "`rego` is required, or `code` for the engine Rego or K8sNativeValidation";
                self.refuse(document, TARGET_PATH, problem);
                return None;
            }
        };
        let validation = &spec["crd"]["spec"]["validation"];
        Some(Template {
            document,
            schema: &validation["openAPIV3Schema"],
            has_legacy_schema: validation["legacySchema"]
                .as_bool()
                .unwrap_or(version != "v1"),
            code,
        })
    }

    fn rego(&mut self, document: &Document, path: String) -> Option<Code> {
        let written = self.read(document, &path)?;
        let source = RegoSource { path, ..written };
        let program = admission_rego::Program::compile(&source.modules(), source.version)
            .map_err(|error| source.diagnostic(document, error.location, &error.message));
        Some(Code::Rego(source.into(), self.accept(program)?.into()))
    }
}

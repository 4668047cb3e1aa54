//! Files to verdicts, and files to what is installed.
//!
//! A case is a folder in `cases/`. It has `objects.yaml`, and may have `policies.yaml`,
//! `settings.yaml`, `old.yaml` (the objects before an update) and `lookups.yaml` (the objects that
//! lookups find). Its `*.snap` files hold each command's exit code and output.

use std::path::{Path, PathBuf};

use expect_test::expect_file;

use crate::command::{Output, admitctl};

const CHECK: &str = "check objects.yaml --now 2030-06-01T00:00:00Z";
const MANIFESTS: &str = "manifests --url https://admission.example --kube-version 1.36";
const IN_FUNCTION: &str = "--settings ../in-function.yaml";

struct Case(PathBuf);

impl Case {
    fn has(&self, file: &str) -> bool {
        self.0.join(file).exists()
    }

    /// Runs a command, and gives it each of the case's files that it has a flag for.
    fn run(&self, command: &str) -> Output {
        let mut inputs = vec![
            ("settings.yaml", "--settings"),
            (
                "policies.yaml",
                "--settings ../no-built-ins.yaml --policies",
            ),
        ];
        if command.starts_with("check") {
            inputs.extend([("old.yaml", "--old"), ("lookups.yaml", "--lookup-from")]);
        }
        let mut arguments = command.to_owned();
        for (file, flag) in inputs.iter().filter(|(file, _)| self.has(file)) {
            arguments += &format!(" {flag} {file}");
        }
        admitctl(&self.0, &arguments)
    }

    fn snapshot(&self, name: &str, command: &str) -> Output {
        let output = self.run(command);
        // `policies` prints one long line, whose differences would be hard to read.
        let stdout = match serde_json::from_str::<serde_json::Value>(&output.stdout) {
            Ok(json) if command.starts_with("policies") => format!("{json:#}\n"),
            _ => output.stdout.clone(),
        };
        let Output { code, stderr, .. } = &output;
        let text = format!("exit code: {code}\n\n# stdout\n{stdout}\n# stderr\n{stderr}");
        expect_file![self.0.join(format!("{name}.snap"))].assert_eq(&text);
        output
    }
}

fn check(name: &str) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/cases");
    let case = Case(cases.join(name.replace('_', "-")));

    let verdicts = case.snapshot("check", &format!("{CHECK} -ojson"));
    case.snapshot("manifests", MANIFESTS);
    if !case.has("policies.yaml") {
        return;
    }
    case.snapshot("policies", "policies -ojson --kube-version 1.36");
    case.snapshot("manifests-function", &format!("{MANIFESTS} {IN_FUNCTION}"));
    let in_function = case.run(&format!("{CHECK} -ojson {IN_FUNCTION}"));
    assert_eq!(in_function, verdicts, "the placement changed a verdict");

    let policies = std::fs::read_to_string(case.0.join("policies.yaml")).unwrap();
    if policies.contains("kind: Mutating") || policies.contains(" mutate:") {
        case.snapshot("mutated", &format!("{CHECK} --print-mutated"));
    }
}

macro_rules! cases {
    ($($name:ident,)*) => {
        $(#[test] fn $name() { check(stringify!($name)); })*

        #[test]
        fn every_folder_has_a_test() {
            let names = [$(stringify!($name).replace('_', "-")),*];
            for entry in std::fs::read_dir("tests/it/cases").unwrap().map(Result::unwrap) {
                let name = entry.file_name().into_string().unwrap();
                assert!(entry.path().is_file() || names.contains(&name), "{name} has no test");
            }
        }
    };
}

cases! {
    admission_policies,
    autogen,
    built_in,
    classic,
    errors,
    exceptions,
    exemptions,
    general_mode,
    invalid_policies,
    lookups,
    lookups_without_a_source,
    matching,
    modes,
    mutations,
    namesakes,
    parameters,
}

//! Writes what the Helm chart must know of the webhooks: `infra/chart/files/webhooks.json`.

use std::fs;
use std::path::Path;

use admission::Guard;
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::{self, Hook};
use admission_install::configuration::{Configuration, Options, Target, url_of};
use admission_policy::{CONTROLLERS, EXCLUDED_RESOURCES, ROUTE_FOR_ALL};
use anyhow::Result;
use serde_json::{Map, Value, json};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const FILE: &str = "infra/chart/files/webhooks.json";
const PLACEHOLDER: &str = "the-release";

fn main() -> Result<()> {
    Ok(fs::write(Path::new(ROOT).join(FILE), generated()?)?)
}

fn generated() -> Result<String> {
    // Any will do: without one of its phase, a function has no registration.
    let examples = [
        "examples/policies/no-load-balancer",
        "examples/mutations/log-sidecar",
    ];
    let settings = SettingsFile::read(&[], &examples.map(|it| Path::new(ROOT).join(it)))?;
    let (mut hooks, mut rbac) = (Map::new(), Map::new());
    for hook in webhooks::ALL {
        hooks.insert(hook.function().to_owned(), describe(hook, &settings)?);
        for grant in hook.reader.iter().flat_map(|it| it.grants) {
            let roles = admission_manifest::documents(grant.manifests)?;
            let rules = roles
                .iter()
                .filter_map(|it| it["rules"].as_array())
                .flatten();
            rbac.insert(grant.file.to_owned(), rules.cloned().collect());
        }
    }
    let groups = CONTROLLERS.chunk_by(|one, other| one.0 == other.0);
    let controllers =
        Value::from_iter(groups.map(|it| (it[0].0, Vec::from_iter(it.iter().map(|it| it.1)))));
    let withheld = EXCLUDED_RESOURCES.map(|(group, resource)| format!("{group}/{resource}"));
    let data = json!({"hooks": hooks, "rbac": rbac, "controllers": controllers, "withheld": withheld, "placeholder": PLACEHOLDER});
    Ok(format!("{data:#}\n"))
}

fn describe(hook: &Hook, settings: &SettingsFile) -> Result<Value> {
    let target = Target::Service {
        namespace: PLACEHOLDER.to_owned(),
        name: PLACEHOLDER.to_owned(),
        port: 443,
        secret: None,
    };
    let options = Options {
        target,
        ca_bundle: None,
        openshift: false,
        inject_ca_from: None,
    };
    let configuration = Configuration::new(&settings.reviewer(hook)?, &options);
    let entry = configuration.webhook();
    let mut described = json!({
        "kind": json!(configuration.object)["kind"],
        "isGuarded": hook.registration.guard != Guard::Nothing,
        "takesPolicies": hook.takes_policies,
        "entry": entry,
    });
    if hook.takes_policies {
        let mut for_all = entry.clone();
        for_all["name"] = format!("{ROUTE_FOR_ALL}.{}", hook.registration.name).into();
        for_all["clientConfig"]["service"]["path"] =
            url_of("", &hook.registration, ROUTE_FOR_ALL, None).into();
        for_all["rules"].take();
        for_all["matchConditions"].take();
        described["entryForAll"] = for_all;
    }
    Ok(described)
}

#[test]
fn the_committed_file_is_current() {
    let committed = fs::read_to_string(Path::new(ROOT).join(FILE)).unwrap();
    assert!(committed == generated().unwrap(), "run `make generated`");
}

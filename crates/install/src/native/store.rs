//! Lists and writes the objects that have our labels, and leaves alone what lacks them.

use std::time::{Duration, Instant};

use admission_compiler::install::LABELS;
use anyhow::{Result, bail, ensure};
use kube::api::{ListParams, PostParams};
use serde_json::{Value, json};

use super::switch::forget_failure_policy;
use super::{disabled_rules, exempt_own_objects, phase_of, rules_in, set_disabled_rules};
use crate::cluster::{Cluster, cause};
use crate::objects::{self, CRD, describe, name_of};

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);

pub async fn list(cluster: &Cluster, api_version: &str, kind: &str) -> Result<Vec<Value>> {
    let labels = LABELS.map(|(key, value)| format!("{key}={value}"));
    let query = ListParams::default().labels(&labels.join(","));
    let type_meta = json!({"apiVersion": api_version, "kind": kind});
    objects::list(cluster, &type_meta, &query).await
}

pub async fn write_all(cluster: &Cluster, objects: Vec<&Value>) -> Result<()> {
    for object in objects {
        let deadline = Instant::now() + PATIENCE;
        // Its CRD may be the object before it.
        while objects::api(cluster, object).await?.is_none() && Instant::now() < deadline {
            tokio::time::sleep(PAUSE).await;
        }
        if let Some(refusal) = write(cluster, object, false).await? {
            bail!("cannot write {}: {refusal}", describe(object));
        }
    }
    Ok(())
}

/// Creates or replaces it, and gives the API server's words if it finds the object invalid.
pub async fn write(cluster: &Cluster, object: &Value, dry_run: bool) -> Result<Option<String>> {
    let Some(api) = objects::api(cluster, object).await? else {
        return Ok((!dry_run).then(|| objects::NOT_SERVED.to_owned()));
    };
    let (new, mut is_someone_elses) = (replacing(None, object), false);
    let replace = |live: &mut Value| match is_ours(live) {
        true => *live = replacing(Some(live), object),
        false => is_someone_elses = true,
    };
    let field_manager = Some(objects::FIELD_MANAGER.to_owned());
    let options = PostParams {
        dry_run,
        field_manager,
    };
    let written =
        objects::compare_and_swap(&api, name_of(object), Some(&new), &options, replace).await;
    let (label, value) = LABELS[0];
    // A CRD is often an operator's, and serves as well.
    ensure!(
        !is_someone_elses || object["kind"] == CRD,
        "{} exists and is not ours, so it is left alone. Delete it, or hand it over with the label {label}={value}",
        describe(object),
    );
    match written {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 404 | 413 | 422) => {
            Ok(Some(status.message))
        }
        Err(error) => Err(cause(error).context(format!("cannot write {}", describe(object)))),
    }
}

pub fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][LABELS[0].0] == LABELS[0].1
}

/// Labels and annotations that others have added stay, and so does the off switch.
fn replacing(live: Option<&Value>, object: &Value) -> Value {
    let (mut new, ours) = (object.clone(), &object["metadata"]);
    new["metadata"] = live.map_or_else(
        || json!({"name": ours["name"], "namespace": ours["namespace"]}),
        |it| it["metadata"].clone(),
    );
    forget_failure_policy(&mut new);
    for part in ["labels", "annotations"] {
        for (key, value) in ours[part].as_object().into_iter().flatten() {
            new["metadata"][part][key] = value.clone();
        }
    }
    exempt_own_objects(&mut new);
    if let Some(live) = live.filter(|it| phase_of(it).is_some()) {
        // A rule that is here already keeps its state, which may have changed since the plan.
        // One that comes from another place brings its state with it.
        let arriving = &disabled_rules(object) - &rules_in(live);
        set_disabled_rules(&mut new, &(&disabled_rules(live) | &arriving));
    }
    new
}

//! Is the background work being done?

use jiff::{SignedDuration, Timestamp};

use super::check::{Check, Topic};
use crate::cluster::Cluster;
use crate::status::BackgroundStatus;

const TOPIC: Topic = Topic("sweeps");
/// Twice the longest time between sweeps that can be set.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(1);
const READ_THE_LOG: &str =
    "read the log of policy-background, or run `admitctl reconcile --dry-run`";

pub async fn examine(cluster: &Cluster) -> Vec<Check> {
    let status = match BackgroundStatus::read(cluster).await {
        Ok(status) => status,
        Err(error) => {
            let fix = "run this as someone who may get ConfigMaps and Leases in lambda-admission";
            return vec![TOPIC.warn(format!("not checked: {error:#}"), fix)];
        }
    };
    let mut checks = vec![match status.heartbeat.last_sweep {
        None => TOPIC.warn(
            "none has run yet",
            format!("wait for the schedule. Then {READ_THE_LOG}"),
        ),
        Some(time) if Timestamp::now().duration_since(time) > LONGEST_SILENCE => {
            TOPIC.fail(format!("none has run since {time}"), READ_THE_LOG)
        }
        Some(time) => TOPIC.ok(format!("the last began at {time}")),
    }];
    if let count @ 1.. = status.heartbeat.dead_letters {
        let fix = format!("{READ_THE_LOG}. On AWS, then purge the dead-letter queue");
        checks.push(TOPIC.fail(format!("work keeps failing. Dead letters: {count}"), fix));
    }
    for (rule, count) in status.held_deletions {
        let text = format!("{rule} would delete {count} generated objects, so it deletes none");
        checks.push(TOPIC.fail(
            text,
            "if that is right, raise policy-background.maxDeletions",
        ));
    }
    checks
}

//! Each fault ends in an answer, and the call after it succeeds.

use std::time::{Duration, Instant};

use futures_util::future::join;
use serde_json::{Value, json};

use super::rig::{MINUTE, NODES, Rig, in_time, sts_error};
use super::server::{Step, reply};
use crate::{Collection, Error};

fn page(names: &[&str], next: &str) -> Step {
    reply(200, json!({"metadata": {"continue": next}, "items": names}))
}

async fn list(rig: &Rig) -> Result<Vec<String>, Error> {
    let keep = |name: &String| name != "unwanted";
    rig.api.list(NODES, None, keep, in_time(MINUTE)).await
}

#[tokio::test]
async fn a_passing_fault_is_retried() {
    for step in [reply(429, ""), reply(500, ""), reply(503, ""), Step::Reset] {
        let rig = Rig::new().await;
        rig.cluster.script(vec![step; 3]);
        rig.succeeds().await;
        assert_eq!(rig.sts.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_lasting_fault_is_named() {
    for (step, tries, cause) in [
        (
            reply(429, ""),
            4,
            "the API server answered 429 Too Many Requests",
        ),
        (
            reply(500, "data"),
            4,
            "the API server answered 500 Internal Server Error",
        ),
        (Step::Reset, 4, "the connection to the API server was lost"),
        (
            reply(401, ""),
            2,
            "the API server rejected the credentials (401)",
        ),
        (
            reply(403, "data"),
            1,
            "missing permission to get nodes (403)",
        ),
        (
            reply(404, "not an API server"),
            1,
            "the API server has no nodes (404)",
        ),
        (
            reply(200, "data"),
            1,
            "the API server's reply could not be read",
        ),
        (reply(302, ""), 1, "the API server answered 302 Found"),
    ] {
        let rig = Rig::new().await;
        rig.cluster.script(vec![step; tries]);
        assert_eq!(rig.failure().await, cause);
        assert_eq!(rig.cluster.seen().len(), tries, "{cause}");
        rig.succeeds().await;
    }
}

#[tokio::test]
async fn a_403_names_the_group_and_the_namespace() {
    let rig = Rig::new().await;
    rig.cluster.script([reply(403, "")]);
    let leases = Collection {
        group: "coordination.k8s.io",
        resource: "leases",
        namespace: Some("claims"),
        ..NODES
    };
    let created = rig.api.create(leases, &json!({}), in_time(MINUTE)).await;
    assert_eq!(
        created.unwrap_err().to_string(),
        "missing permission to create leases.coordination.k8s.io in namespace claims (403)"
    );
}

#[tokio::test]
async fn retry_after_is_honoured_where_it_fits() {
    let rig = Rig::new().await;
    rig.cluster.script([Step::RetryAfter(429, "1")]);
    let start = Instant::now();
    rig.succeeds().await;
    assert!(start.elapsed() >= Duration::from_secs(1));

    for too_long in ["61", "18446744073709551615"] {
        rig.cluster.script([Step::RetryAfter(429, too_long)]);
        assert_eq!(
            rig.failure().await,
            "the API server answered 429 Too Many Requests"
        );
    }
}

#[tokio::test]
async fn a_401_assumes_the_role_again_once_for_all_lookups() {
    let rig = Rig::new().await;
    rig.succeeds().await;
    rig.cluster.script([reply(401, "")]);
    join(rig.succeeds(), rig.succeeds()).await;
    assert_eq!(rig.last_signed(), "ROLE2 at 03:00");
    assert_eq!(rig.sts.seen().len(), 2);
}

#[tokio::test]
async fn a_401_reads_the_kubeconfig_again() {
    let rig = Rig::new().await;
    rig.use_user(&json!({"token": "old"}));
    rig.succeeds().await;
    rig.use_user(&json!({"token": "new"}));
    rig.cluster.script([reply(401, "")]);
    rig.succeeds().await;
    assert_eq!(rig.last_authorization(), "Bearer new");
}

#[tokio::test]
async fn a_dead_kept_connection_is_retried_on_a_new_one() {
    for death in [Step::Reset, Step::Hang] {
        let rig = Rig::new().await;
        rig.succeeds().await;
        rig.cluster.script([death]);
        rig.succeeds().await;
        assert_eq!(rig.cluster.connections_used(), [0, 0, 1]);
    }
}

#[tokio::test]
async fn a_hang_ends_at_the_deadline_and_names_who_hung() {
    for awaited in ["STS", "the API server"] {
        let rig = Rig::new().await;
        let server = if awaited == "STS" {
            &rig.sts
        } else {
            &rig.cluster
        };
        server.script(vec![Step::Hang; 4]);
        let deadline = in_time(Duration::from_secs(3));
        let lookup = || rig.api.get::<Value>(NODES, "n", deadline);
        let (first, second) = join(lookup(), lookup()).await;
        assert_eq!(first, Err(Error::TimedOut(awaited)));
        assert!(matches!(second, Err(Error::TimedOut(_))));
        server.script([]);
        rig.succeeds().await;
    }
}

#[tokio::test]
async fn sts_failures_show_only_the_code_and_are_not_remembered() {
    for (step, tries, cause) in [
        (
            sts_error(403, "AccessDenied"),
            1,
            "missing permission (AccessDenied)",
        ),
        (sts_error(400, "Throttling"), 3, "Throttling"),
        (reply(503, ""), 3, "HTTP 503"),
    ] {
        let rig = Rig::new().await;
        rig.sts.script(vec![step; tries]);
        let both = join(rig.failure(), rig.failure()).await;
        let expected = format!("sts:AssumeRole failed: {cause}");
        assert_eq!(both, (expected.clone(), expected));
        assert_eq!(
            rig.sts.seen().len(),
            tries,
            "the second lookup shares the failure"
        );
        rig.succeeds().await;
    }
}

#[tokio::test]
async fn a_list_follows_every_page() {
    let rig = Rig::new().await;
    (rig.cluster).script([
        page(&["a", "unwanted"], "x&y=z"),
        page(&[], "2"),
        page(&["b"], ""),
    ]);
    assert_eq!(list(&rig).await.unwrap(), ["a", "b"]);
    let second = &rig.cluster.seen()[1].uri;
    assert!(second.ends_with("limit=500&continue=x%26y%3Dz"), "{second}");
}

#[tokio::test]
async fn an_expired_page_token_starts_the_list_over() {
    let rig = Rig::new().await;
    (rig.cluster).script([page(&["stale"], "1"), reply(410, ""), page(&["fresh"], "")]);
    assert_eq!(list(&rig).await.unwrap(), ["fresh"]);
    assert!(!rig.cluster.seen()[2].uri.contains("continue"));

    rig.cluster.script(vec![reply(410, ""); 3]);
    assert_eq!(list(&rig).await, Err(Error::Status(http::StatusCode::GONE)));
}

#[tokio::test]
async fn what_is_no_list_does_not_pass_for_an_empty_one() {
    let rig = Rig::new().await;
    assert_eq!(list(&rig).await, Err(Error::Unreadable));
    let serves = rig.api.serves("a.io/v1", "A", in_time(MINUTE)).await;
    assert_eq!(serves, Err(Error::Unreadable));
}

#[tokio::test]
async fn a_page_that_is_too_large_is_asked_for_in_small_ones() {
    let rig = Rig::new().await;
    let huge = reply(200, " ".repeat((16 << 20) + 1));
    rig.cluster.script([huge.clone(), page(&["a"], "")]);
    assert_eq!(list(&rig).await.unwrap(), ["a"]);
    assert!(rig.cluster.seen()[1].uri.ends_with("limit=10"));

    rig.cluster.script([huge.clone(), huge]);
    assert_eq!(list(&rig).await, Err(Error::TooLarge));
}

#[tokio::test]
async fn pages_of_small_objects_grow_until_one_is_too_large() {
    let rig = Rig::new().await;
    let (full, huge) = (["a"; 500], reply(200, " ".repeat((16 << 20) + 1)));
    (rig.cluster).script([page(&full, "1"), huge, page(&full, "2"), page(&["a"], "")]);
    assert_eq!(list(&rig).await.unwrap().len(), 1001);
    let seen = rig.cluster.seen();
    let limits = seen.iter().filter_map(|it| it.uri.split_once("limit="));
    assert_eq!(
        Vec::from_iter(limits.map(|(_, rest)| rest)),
        ["500", "5000&continue=1", "500&continue=1", "500&continue=2"]
    );
}

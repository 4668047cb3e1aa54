//! The setting `claims`.

use admission::testing::create;
use admission::{Request, Webhook};
use futures_util::future::{join, join_all};
use jiff::Timestamp;
use serde_json::json;

use super::fake::Fake;
use super::{budget, guard, healthy, maintenance, master, openshift, snapshot};
use crate::denial::{Denial, Step};
use crate::{NodeMaintenanceValidate, Settings, Snapshot};

#[tokio::test]
async fn of_many_at_once_one_passes() {
    for nodes in [&["w"][..], &["m1"], &["m1", "m2", "m3"]] {
        let cluster = Fake::new(healthy(1, &[]));
        let names: Vec<_> = (0..20).map(|i| format!("nm-{i}")).collect();
        let requests = || names.iter().zip(nodes.iter().cycle());
        let unclaimed = join_all(requests().map(|(_, node)| cluster.create(node))).await;
        assert_eq!(unclaimed.iter().flatten().count(), 20, "the race");
        let claimed = join_all(requests().map(|(name, node)| cluster.claim(name, node))).await;
        assert_eq!(claimed.iter().flatten().count(), 1);
    }
}

#[tokio::test]
async fn someone_elses_claim_is_a_try_again() {
    let cluster = Fake::new(healthy(2, &[]));
    assert_eq!(cluster.claim("a", "m1").await, Ok(()));
    let message = async |node| {
        cluster
            .claim("b", node)
            .await
            .unwrap_err()
            .violation(node)
            .message
    };
    assert_eq!(
        message("m1").await,
        "could not list NodeMaintenances for validating spec.NodeName, please try again: \
         another NodeMaintenance has just claimed this node"
    );
    assert_eq!(
        message("m2").await,
        "could not validate master/control-plane quorum, please try again: \
         another NodeMaintenance has just claimed the control plane"
    );
    assert_eq!(cluster.held(), ["control-plane=a", "node-uid-m1=a"]);
    assert_eq!(cluster.claim("b", "w").await, Ok(()));
}

#[tokio::test]
async fn a_duplicate_of_a_stored_object_is_named_while_its_claim_is_live() {
    let before = Fake::new(healthy(1, &[]));
    assert_eq!(before.claim("a", "w").await, Ok(()));
    let after = Fake::new(healthy(1, &[maintenance("w")]));
    after.leases.swap(&before.leases);
    assert_eq!(after.claim("b", "w").await, Err(Denial::Duplicate));
}

#[tokio::test]
async fn a_claim_lapses_and_its_lease_is_reused() {
    let cluster = Fake::new(healthy(1, &[]));
    for (seconds, holder, passes) in [(0, "a", true), (39, "b", false), (40, "b", true)] {
        cluster.seconds.set(seconds);
        assert_eq!(cluster.claim(holder, "w").await.is_ok(), passes);
    }
    assert_eq!(cluster.held(), ["node-uid-w=b"]);
    let lease = json!(cluster.leases.borrow()["node-uid-w"]);
    let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "w", "uid": "uid-w"});
    assert_eq!(lease["metadata"]["ownerReferences"], json!([owner]));
}

#[tokio::test]
async fn a_retry_passes_and_renews_the_claim() {
    let cluster = Fake::new(healthy(1, &[]));
    let both = join(cluster.claim("a", "m1"), cluster.claim("a", "m1")).await;
    assert_eq!(both, (Ok(()), Ok(())));
    cluster.seconds.set(30);
    assert_eq!(cluster.claim("a", "m1").await, Ok(()));
    cluster.seconds.set(69);
    assert_eq!(
        cluster.claim("b", "m1").await,
        Err(Denial::Claimed(Step::Duplicates))
    );
}

#[tokio::test]
async fn a_denial_releases_the_claims() {
    for cluster in [
        Fake::new(healthy(0, &[])),
        Fake::new(healthy(1, &[maintenance("m1")])),
        Fake::new(healthy(1, &[])).failing(&["budgets"]),
    ] {
        assert!(cluster.claim("a", "m1").await.is_err());
        assert_eq!(cluster.leases.borrow().len(), 2);
        assert_eq!(cluster.held(), [""; 0]);
    }
}

#[tokio::test]
async fn a_denied_retry_leaves_the_first_trys_claim_standing() {
    let cluster = Fake::new(healthy(1, &[]));
    assert_eq!(cluster.claim("a", "w").await, Ok(()));
    let cluster = cluster.failing(&["maintenances"]);
    assert!(cluster.claim("a", "w").await.is_err());
    assert_eq!(cluster.held(), ["node-uid-w=a"]);
}

#[tokio::test]
async fn a_claim_that_cannot_be_taken_is_a_failed_lookup() {
    for lookup in ["lease", "swap"] {
        let cluster = Fake::new(healthy(1, &[])).failing(&[lookup]);
        let denial = cluster.claim("a", "w").await;
        assert!(matches!(denial, Err(Denial::Failed(Step::Duplicates, _))));
    }
}

#[tokio::test]
async fn a_dry_run_gets_the_same_verdict_and_writes_nothing() {
    let cluster = Fake::new(healthy(1, &[]));
    assert_eq!(cluster.claim("a", "w").await, Ok(()));
    cluster.asked.take();
    cluster.dry_run.set(true);
    assert_eq!(cluster.claim("b", "m1").await, Ok(()));
    assert_eq!(
        cluster.claim("b", "w").await,
        Err(Denial::Claimed(Step::Duplicates))
    );
    assert!(!cluster.asked.take().contains(&"swap"));
}

#[tokio::test]
async fn what_decides_is_read_under_the_claims_and_pods_before_the_budget() {
    let cluster = Fake::new(healthy(1, &[]));
    assert_eq!(cluster.claim("a", "m1").await, Ok(()));
    assert_eq!(
        cluster.asked.take().join(" "),
        "node lease swap discovery lease swap pods maintenances budgets"
    );
}

#[tokio::test]
async fn without_openshift_the_control_plane_is_not_claimed() {
    let cluster = Fake::new(snapshot(&[master("m1"), master("m2")]));
    assert_eq!(cluster.claim("a", "m1").await, Ok(()));
    assert_eq!(cluster.claim("b", "m2").await, Ok(()));
}

#[tokio::test]
async fn a_node_that_is_about_to_be_drained_uses_up_the_budget() {
    for (allowed, own, others, passes) in [
        (
            1,
            "True",
            vec![maintenance("m2"), guard("m2", "True")],
            false,
        ),
        (
            2,
            "True",
            vec![maintenance("m2"), guard("m2", "True")],
            true,
        ),
        (
            2,
            "True",
            vec![maintenance("m2"), guard("m2", "True"), guard("m2", "True")],
            true,
        ),
        (
            1,
            "False",
            vec![maintenance("m2"), guard("m2", "True")],
            true,
        ),
        // The budget has counted these already.
        (
            1,
            "True",
            vec![maintenance("m2"), guard("m2", "False")],
            true,
        ),
        (
            1,
            "True",
            vec![maintenance("m2"), guard("m2", "Unknown")],
            true,
        ),
        (
            1,
            "True",
            vec![maintenance("m2"), guard("m3", "True")],
            true,
        ),
    ] {
        let own = [openshift(), master("m1"), guard("m1", own), budget(allowed)];
        let cluster = Fake::new(snapshot(&[&own[..], &others].concat()));
        let expected = passes.then_some(()).ok_or(Denial::Quorum);
        assert_eq!(cluster.claim("a", "m1").await, expected, "{others:?}");
    }
}

#[tokio::test]
async fn only_the_setting_takes_claims() {
    let body = create(&NodeMaintenanceValidate::SPEC, json!({})).to_string();
    let request = Request::parse(&body).unwrap();
    for claims in [false, true] {
        let settings = serde_json::from_value(json!({"claims": claims})).unwrap();
        let webhook = NodeMaintenanceValidate::from_snapshot(settings, Snapshot::default());
        let cluster = Fake::new(healthy(1, &[]));
        assert_eq!(
            webhook
                .check_create(&cluster, "w", &request, Timestamp::UNIX_EPOCH)
                .await,
            Ok(())
        );
        assert_eq!(cluster.held().len(), usize::from(claims));
    }
}

#[tokio::test]
async fn only_a_dry_run_from_the_api_server_needs_to_read_leases() {
    let mut review = create(&NodeMaintenanceValidate::SPEC, json!({}));
    review["request"]["dryRun"] = true.into();
    let body = review.to_string();
    let webhook = NodeMaintenanceValidate::from_snapshot(Settings::default(), Snapshot::default());
    for (entry_id, passes) in [(Some(""), false), (None, true)] {
        let mut request = Request::parse(&body).unwrap();
        request.host.entry_id = entry_id;
        let cluster = Fake::new(healthy(1, &[])).failing(&["lease"]);
        let verdict = webhook.check_create(&cluster, "w", &request, Timestamp::UNIX_EPOCH);
        assert_eq!(verdict.await.is_ok(), passes);
    }
}

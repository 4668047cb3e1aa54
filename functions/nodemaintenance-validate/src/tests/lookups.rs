//! What is asked, and which failure is reported.

use super::fake::Fake;
use super::{healthy, maintenance};

const NODE: &str = "could not get node for validating spec.NodeName, please try again";
const LIST: &str = "could not list NodeMaintenances for validating spec.NodeName, please try again";
const QUORUM: &str = "could not validate master/control-plane quorum, please try again";
const ALL: [&str; 5] = ["node", "maintenances", "discovery", "pods", "budgets"];

#[tokio::test]
async fn the_first_failed_lookup_is_reported_with_its_cause() {
    for (first, step) in [NODE, LIST, QUORUM, QUORUM, QUORUM].into_iter().enumerate() {
        let end = if ALL[first] == "pods" {
            first + 1
        } else {
            ALL.len()
        };
        let cluster = Fake::new(healthy(0, &[])).failing(&ALL[first..end]);
        for denial in [cluster.create("m1").await, cluster.claim("a", "m1").await] {
            let violation = denial.unwrap_err().violation("m1");
            assert!(violation.is_failed_lookup());
            let expected = format!("{step}: timed out waiting for {}", ALL[first]);
            assert_eq!(violation.message, expected);
        }
    }
}

#[tokio::test]
async fn a_broken_rule_outranks_a_later_failed_lookup() {
    for (node, failing, rule) in [
        ("x", &ALL[1..], "node-exists"),
        ("m1", &ALL[2..], "one-per-node"),
    ] {
        let cluster = Fake::new(healthy(1, &[maintenance("m1")])).failing(failing);
        for denial in [cluster.create(node).await, cluster.claim("a", node).await] {
            assert_eq!(denial.unwrap_err().violation(node).rule, rule);
        }
    }
}

#[tokio::test]
async fn a_worker_needs_neither_discovery_nor_etcd() {
    let cluster = Fake::new(healthy(0, &[]));
    assert_eq!(cluster.create("w").await, Ok(()));
    assert_eq!(cluster.asked.take(), ["node", "maintenances"]);
}

#[tokio::test]
async fn a_budget_with_room_does_not_need_the_pods() {
    let cluster = Fake::new(healthy(1, &[])).failing(&["pods"]);
    assert_eq!(cluster.create("m1").await, Ok(()));
}

#[tokio::test]
async fn a_snapshot_knows_openshift_by_its_crd_and_only_etcds_pods() {
    use crate::cluster::Cluster;

    for (name, is_openshift) in [
        ("clusterversions.config.openshift.io", true),
        ("others.example.com", false),
    ] {
        let crd =
            serde_json::json!({"kind": "CustomResourceDefinition", "metadata": {"name": name}});
        let pod = serde_json::json!({"kind": "Pod", "metadata": {"name": "p", "namespace": "shop"}, "spec": {"nodeName": "m1"}});
        let cluster = super::snapshot(&[crd, pod]);
        assert_eq!(cluster.is_openshift().await, Ok(is_openshift));
        assert!(cluster.etcd_pods(None).await.unwrap().is_empty());
    }
}

#[test]
fn what_is_stored_already_is_mended_by_deleting_it() {
    use crate::denial::Denial;

    for (denial, word) in [(Denial::NoSuchNode, "node"), (Denial::Duplicate, "delete")] {
        assert!(denial.fix_once_stored().unwrap().contains(word));
    }
}

#[test]
fn the_claims_namespace_may_have_63_characters() {
    let takes = |length| {
        serde_json::from_value::<crate::Settings>(
            serde_json::json!({"claimsNamespace": "a".repeat(length)}),
        )
        .is_ok()
    };
    assert_eq!((takes(63), takes(64)), (true, false));
}

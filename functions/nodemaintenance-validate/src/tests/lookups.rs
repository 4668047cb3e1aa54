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
        for refusal in [cluster.create("m1").await, cluster.claim("a", "m1").await] {
            let violation = refusal.unwrap_err().violation("m1");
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
        for refusal in [cluster.create(node).await, cluster.claim("a", node).await] {
            assert_eq!(refusal.unwrap_err().violation(node).rule, rule);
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

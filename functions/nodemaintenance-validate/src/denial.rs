//! Why a request is denied, and the words for it.

use admission::{Violation, shorten};

use crate::cluster::Error;

const FIELD: &str = "spec.nodeName";
const LONGEST_NODE_NAME: usize = 253;

#[derive(Debug, PartialEq)]
pub(crate) enum Denial {
    NoSuchNode,
    Duplicate,
    Quorum,
    NodeChanged,
    /// Another CREATE holds the claim that guards this step.
    Claimed(Step),
    Failed(Step, Error),
}

/// The rule that a lookup was for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Node,
    Duplicates,
    Quorum,
}

impl Denial {
    /// What to do about an object that exists already, where that differs.
    pub(crate) fn fix_once_stored(&self) -> Option<&'static str> {
        match self {
            Self::NoSuchNode => Some("delete it: its node is gone"),
            Self::Duplicate => Some("delete it, or the other NodeMaintenance for that node"),
            _ => None,
        }
    }

    pub(crate) fn violation(self, node: &str) -> Violation {
        let node = shorten(node, LONGEST_NODE_NAME).replace(char::is_control, "\u{fffd}");
        let forbidden = |rule, message: String| Violation::forbidden(rule, FIELD, message);
        match self {
            Self::NoSuchNode => forbidden(
                "node-exists",
                format!("invalid nodeName, no node with name {node} found"),
            )
            .fix("use a name from `kubectl get nodes`"),
            Self::Duplicate => forbidden(
                "one-per-node",
                format!("invalid nodeName, a NodeMaintenance for node {node} already exists"),
            )
            .fix("keep the existing one, or delete it first"),
            Self::Quorum => forbidden(
                "etcd-quorum",
                format!(
                    "can not put master/control-plane node into maintenance at this moment, \
                     disrupting node {node} will violate etcd quorum"
                ),
            )
            .fix("wait until the other control-plane nodes are back in service"),
            Self::NodeChanged => forbidden(
                "node-name-immutable",
                "updating spec.NodeName isn't allowed".to_owned(),
            )
            .immutability()
            .fix("delete this NodeMaintenance, and create one for the other node"),
            Self::Claimed(step) => {
                let subject = if step == Step::Quorum {
                    "the control plane"
                } else {
                    "this node"
                };
                let cause = format!("another NodeMaintenance has just claimed {subject}");
                forbidden("claimed", format!("{}: {cause}", step.try_again()))
                    .fix("try again in a minute")
            }
            Self::Failed(step, cause) => {
                Violation::lookup_failed(FIELD, format!("{}: {cause}", step.try_again()))
                    .fix("try again; if it lasts, check the function's access to the cluster")
            }
        }
    }
}

impl Step {
    pub(crate) fn failed(self) -> impl Fn(Error) -> Denial {
        move |cause| Denial::Failed(self, cause)
    }

    fn try_again(self) -> &'static str {
        match self {
            Self::Node => "could not get node for validating spec.NodeName, please try again",
            Self::Duplicates => {
                "could not list NodeMaintenances for validating spec.NodeName, please try again"
            }
            Self::Quorum => "could not validate master/control-plane quorum, please try again",
        }
    }
}

//! Evaluates the objects that are stored in a cluster, for reports and for `admitctl audit`.
//!
//! A [`Scan`] reads one of the [`groups`] of kinds. It goes through all of their lists together, one
//! namespace at a time, because a workload is reported with what is found in its Pods. So it holds
//! a page of each list, and the workloads of one namespace.

mod kinds;
mod list;
mod match_rules;
mod results;
mod workloads;

use admission::workloads::Workload;
use admission_manifest::apiserver::kinds::Kind;
use serde_json::Value as Json;

pub use self::kinds::groups;
use self::kinds::pods;
pub use self::list::{List, Position};
pub use self::match_rules::{MatchRules, covers};
pub use self::results::Results;
pub use self::workloads::{Findings, Identity};
use self::workloads::{Owner, Workloads, next_pod};
use crate::client::Client;
use crate::error::Error;

/// The rules of a scan.
pub trait Evaluator {
    /// What it finds in an object.
    type Findings: Findings;
    /// Why it could not tell.
    type Error: From<Error>;

    /// The kinds that it is for.
    fn match_rules(&self) -> &MatchRules;

    /// Evaluates `object` as if it were new. If it has an `owner`, that one's controller makes it,
    /// so that the owner's exemptions apply.
    fn evaluate(
        &mut self,
        kind: &Kind,
        object: Json,
        owner: Option<Workload>,
    ) -> impl Future<Output = Result<Self::Findings, Self::Error>>;
}

/// One object, and what was found in it and in its dependents.
pub struct Scanned<F> {
    /// The object.
    pub object: Identity,
    /// There are none if it is reported as part of its workload, or if no rule is for it.
    pub findings: Option<F>,
}

/// Why the rest of one kind is left out. The scan can go on with the others.
pub struct Failure<E> {
    /// The kind.
    pub kind: Kind,
    /// The cause.
    pub error: E,
}

/// The objects of some lists, with each dependent's list before those of its owners.
pub struct Scan<F> {
    lists: Vec<List>,
    /// The namespace of the last object, as [`List::next_namespace`] gives it.
    namespace: Option<String>,
    workloads: Workloads<F>,
}

impl<F: Findings> Scan<F> {
    /// It asks nothing of the cluster yet.
    pub fn new(lists: Vec<List>) -> Self {
        Self {
            lists,
            namespace: None,
            workloads: Workloads::new(),
        }
    }

    /// Where a later scan of the same lists can go on. There is no such place while findings wait
    /// for their workload.
    pub fn positions(&self) -> Option<Vec<Position>> {
        let positions = self.lists.iter().map(List::position);
        self.workloads.is_empty().then(|| positions.collect())
    }

    /// Goes on from what [`Self::positions`] gave.
    pub fn resume(&mut self, positions: Vec<Position>) {
        for (list, position) in self.lists.iter_mut().zip(positions) {
            list.resume(position);
        }
    }

    /// About how many objects are still to come.
    pub fn remaining(&self) -> u64 {
        self.lists.iter().map(List::remaining).sum()
    }

    /// The next object, or `None` after the last.
    pub async fn next<E: Evaluator<Findings = F>>(
        &mut self,
        client: Client<'_>,
        evaluator: &mut E,
    ) -> Result<Option<Scanned<F>>, Failure<E::Error>> {
        for list in &mut self.lists {
            if let Err(error) = list.fill(client).await {
                return Err(give_up(list, error.into()));
            }
        }
        let namespace = self.lists.iter().filter_map(List::next_namespace).min();
        if namespace != self.namespace {
            if let Some((object, findings)) = self.workloads.take_unlisted() {
                let findings = Some(findings);
                return Ok(Some(Scanned { object, findings }));
            }
            self.namespace.clone_from(&namespace);
        }
        let Some(number) = self
            .lists
            .iter()
            .position(|it| it.next_namespace() == namespace)
        else {
            return Ok(None);
        };
        let list = &mut self.lists[number];
        let Some(object) = list.take() else {
            return Ok(None);
        };
        match evaluate(&list.kind, object, &mut self.workloads, evaluator).await {
            Ok(scanned) => Ok(Some(scanned)),
            Err(error) => Err(give_up(list, error)),
        }
    }
}

fn give_up<E>(list: &mut List, error: E) -> Failure<E> {
    list.close();
    let kind = list.kind.clone();
    Failure { kind, error }
}

async fn evaluate<E: Evaluator>(
    kind: &Kind,
    object: Json,
    workloads: &mut Workloads<E::Findings>,
    evaluator: &mut E,
) -> Result<Scanned<E::Findings>, E::Error> {
    let (identity, owner) = (Identity::of(kind, &object), Owner::of(kind, &object));
    let dependents = workloads.take(&identity.uid);
    if (owner.as_ref()).is_some_and(|it| it.keeps_as_history(&object, dependents.is_some())) {
        let object = identity;
        return Ok(Scanned {
            object,
            findings: None,
        });
    }
    let has_pods = identity.kind == "Pod" || dependents.as_ref().is_some_and(|it| it.has_pods);
    let needs_a_pod = owner.is_none() && !has_pods && evaluator.match_rules().covers(&pods());
    let workload = Workload::named(&identity.api_version, &kind.name).filter(|_| needs_a_pod);
    let pod = workload.and_then(|it| next_pod(it, &object));

    let author = owner.as_ref().map(|it| it.workload);
    let mut findings = evaluator.evaluate(kind, object, author).await?;
    let mut is_reported = dependents.is_some() || evaluator.match_rules().covers(kind);
    if let Some(dependents) = dependents {
        findings.merge(dependents.findings);
    }
    if let Some(pod) = pod {
        let of_pod = evaluator.evaluate(&pods(), pod, workload).await?;
        if of_pod.matter_for_a_future_pod() {
            findings.merge(of_pod);
            is_reported = true;
        }
    }
    let findings = match owner {
        Some(owner) if is_reported => {
            workloads.add(owner, findings, has_pods);
            None
        }
        _ => is_reported.then_some(findings),
    };
    let object = identity;
    Ok(Scanned { object, findings })
}

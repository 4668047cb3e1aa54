//! How near the policies' lists are to a review's limits, for `admitctl doctor`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use admission::Raw;

use admission_cluster::{ApiServer, Error};
use admission_policy::UnfilteredList;
use futures_util::future::join_all;
use serde_json::value::RawValue;

use crate::fetcher::{MOST_BYTES, collection, over_limit};
use crate::trimming::needed_part;

/// Why a list needs attention.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Finding {
    /// The reviews that make it fail.
    Fails(String),
    NearLimit(String),
}

struct List<'p>(&'p UnfilteredList);

/// Makes the lists, keeps nothing of them, and gives the worst finding.
pub(crate) async fn measure(
    api: &ApiServer,
    lists: &BTreeSet<UnfilteredList>,
    deadline: Instant,
) -> Option<Finding> {
    let lists = Vec::from_iter(lists.iter().map(List));
    let measured = Vec::from_iter(lists.iter().map(|list| list.measure(api, deadline)));
    join_all(measured).await.into_iter().flatten().min()
}

impl List<'_> {
    async fn measure(&self, api: &ApiServer, deadline: Instant) -> Option<Finding> {
        let started = Instant::now();
        let bytes = self.bytes(api, deadline).await;
        let time_allowed = deadline.saturating_duration_since(started);
        self.assess(bytes, started.elapsed(), time_allowed)
    }

    /// What a review would keep. Where it chooses the namespace, that is of the largest.
    async fn bytes(&self, api: &ApiServer, deadline: Instant) -> Result<usize, Error> {
        let from = collection(
            &self.0.rbac_rule,
            self.0.namespace.as_deref().unwrap_or_default(),
        );
        let add = |sizes: &mut BTreeMap<String, usize>, list_kind: &str, object: Box<RawValue>| {
            let kept = needed_part(&object, from, list_kind, &self.0.reads)?;
            let namespace = self
                .0
                .namespace
                .as_deref()
                .is_none()
                .then(|| namespace_of(&kept));
            let size = sizes.entry(namespace.flatten().unwrap_or_default());
            *size.or_default() += kept.get().len();
            Ok(())
        };
        let sizes = api.gather(from, "", add, deadline).await?;
        Ok(sizes.into_values().max().unwrap_or_default())
    }

    fn assess(
        &self,
        bytes: Result<usize, Error>,
        took: Duration,
        time_allowed: Duration,
    ) -> Option<Finding> {
        let rbac_rule = &self.0.rbac_rule;
        // Otherwise all namespaces were listed, which takes longer than any review does.
        let is_as_in_a_review = self.0.namespace.as_deref().is_some();
        let fails = |cause: Error| Finding::Fails(format!("could not {rbac_rule}: {cause}"));
        Some(match bytes {
            Err(Error::TimedOut(_)) if !is_as_in_a_review => Finding::NearLimit(format!(
                "there was no time to {rbac_rule} in all namespaces, to find the largest"
            )),
            Err(cause) => fails(cause),
            Ok(bytes) if bytes > MOST_BYTES => fails(over_limit()),
            Ok(bytes) if bytes > MOST_BYTES / 4 * 3 => Finding::NearLimit(format!(
                "to {rbac_rule} takes {:.1} of the {} MiB that a review may keep",
                bytes as f64 / f64::from(1 << 20),
                MOST_BYTES >> 20
            )),
            // In `serve`, a review may wait for one list to end before its own begins.
            Ok(_) if is_as_in_a_review && took > time_allowed / 2 => Finding::NearLimit(format!(
                "to {rbac_rule} takes {:.1} of the {:.1} s that a review has",
                took.as_secs_f64(),
                time_allowed.as_secs_f64()
            )),
            Ok(_) => return None,
        })
    }
}

fn namespace_of(object: &RawValue) -> Option<String> {
    let namespace = Raw::from(object).member("metadata")?.member("namespace")?;
    Some(namespace.string()?.into_owned())
}

#[cfg(test)]
mod tests {
    use admission::RbacRule;
    use admission_value::Projection;

    use super::*;

    #[test]
    fn a_list_that_takes_over_half_of_the_time_is_near_the_limit() {
        let assess = |namespace: Option<&str>, bytes, seconds| {
            let list = UnfilteredList {
                rbac_rule: RbacRule::new("list", "v1", "pods"),
                namespace: namespace.map(str::to_owned),
                reads: Projection::Whole,
            };
            List(&list).assess(bytes, Duration::from_secs(seconds), Duration::from_secs(8))
        };
        let slow = "to list pods takes 5.0 of the 8.0 s that a review has";
        assert_eq!(assess(Some(""), Ok(1), 3), None);
        assert_eq!(
            assess(Some(""), Ok(1), 5),
            Some(Finding::NearLimit(slow.into()))
        );
        assert_eq!(assess(None, Ok(1), 5), None);

        let late = || Err(Error::TimedOut("the API server"));
        assert!(matches!(
            assess(Some(""), late(), 8),
            Some(Finding::Fails(_))
        ));
        assert!(matches!(
            assess(None, late(), 8),
            Some(Finding::NearLimit(_))
        ));
    }
}

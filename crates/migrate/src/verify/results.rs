//! Compares our scan with the engines' own, for the objects and the rules that both evaluate.

use std::collections::BTreeMap;

use admission::{Decision, Outcome, RuleName, shorten};
use admission_compiler::settings::SettingsFile;
use admission_compiler::webhooks::Phase;
use admission_install::cluster::Cluster;
use admission_install::doctor::{Check, Topic};
use anyhow::Result;
use jiff::Timestamp;

use super::reports::{Reported, Reports};
use super::stored::Evaluator;
use crate::engines::Engines;
use crate::json::text_at;
use crate::object::Object;

const TOPIC: Topic = Topic("results");
const LONGEST_MESSAGE: usize = 200;
const FIX: &str =
    "if the engine's result is out of date, wait for its next scan. If not, see `admitctl audit`";

struct Comparison {
    reports: Reports,
    agreeing: usize,
    /// The results that only one side has.
    uncompared: usize,
    differences: Vec<String>,
    /// The violations of objects that were created since a constraint's last audit.
    unaudited: Vec<String>,
    /// The rules that could not be evaluated here, each with the first reason.
    unchecked: BTreeMap<String, String>,
}

pub async fn check(
    cluster: &Cluster,
    engines: &Engines,
    settings: &SettingsFile,
) -> Result<Vec<Check>> {
    let scanned = settings
        .policies()
        .set(Phase::Validate)
        .rules()
        .filter(|it| it.runs_on_stored_objects);
    let mut rules = Vec::from_iter(scanned.map(|it| &it.name));
    rules.retain(|rule| engines.supported.iter().any(|it| it.has_rule(rule)));
    if rules.is_empty() {
        return Ok(Vec::new());
    }
    let mut comparison = Comparison {
        reports: Reports::read(cluster, engines, &rules).await?,
        agreeing: 0,
        uncompared: 0,
        differences: Vec::new(),
        unaudited: Vec::new(),
        unchecked: BTreeMap::new(),
    };
    let evaluator = Evaluator::new(cluster, engines, settings, Phase::Validate)?;
    evaluator
        .for_each(async |kind, object| {
            let (decision, in_force) = evaluator.evaluate(kind, &object, &rules).await?;
            comparison.add(&Object(object), &decision, &in_force);
            Ok(())
        })
        .await?;

    let Comparison {
        reports,
        agreeing,
        uncompared,
        differences,
        unaudited,
        unchecked,
    } = comparison;
    let uncompared =
        uncompared + reports.others + reports.results.values().map(Vec::len).sum::<usize>();
    let totals = format!(
        "{agreeing} agree, {} differ, and {uncompared} were not compared, since only one side has them",
        differences.len()
    );
    let summary = match (agreeing, differences.len()) {
        (0, 0) => TOPIC.warn(
            totals,
            "let the engine finish a scan, or read `admitctl audit` yourself",
        ),
        (_, 0) => TOPIC.ok(totals),
        _ => TOPIC.fail(totals, FIX),
    };
    let failures = differences.into_iter().map(|it| Check {
        fix: None,
        ..TOPIC.fail(it, FIX)
    });
    let warnings = unaudited
        .into_iter()
        .map(|it| TOPIC.warn(it, "verify again after its next audit"));
    let unchecked = unchecked.into_iter().map(|(rule, why)| {
        let fix = "pass --registry if it needs one. If not, see `admitctl audit`";
        TOPIC.warn(format!("{rule} was not compared: {why}"), fix)
    });
    Ok(failures
        .chain(warnings)
        .chain(unchecked)
        .chain([summary])
        .collect())
}

impl Comparison {
    /// `in_force` are the rules that the object is not exempt from. The engines' scans ignore
    /// their own filters, so they may have results for the others too.
    fn add(&mut self, object: &Object, decision: &Decision, in_force: &[&RuleName]) {
        let key = [object.kind(), object.namespace(), object.name()].map(str::to_owned);
        let reported = self.reports.results.remove(&key).unwrap_or_default();
        // A report may outlive its object, and another may have taken the name.
        let is_comparable = |it: &&Reported| {
            in_force.contains(&&it.rule)
                && ["", text_at(&object.0, "/metadata/uid")].contains(&&*it.uid)
        };
        let comparable = Vec::from_iter(reported.iter().filter(is_comparable));
        self.uncompared += reported.len() - comparable.len();
        let created = text_at(&object.0, "/metadata/creationTimestamp")
            .parse()
            .unwrap_or(Timestamp::MAX);

        for &rule in in_force {
            let name = rule.to_string();
            let ours = Vec::from_iter(
                decision
                    .results
                    .iter()
                    .filter(|it| it.rule.to_string() == name),
            );
            let theirs = Vec::from_iter(comparable.iter().filter(|it| it.rule == *rule));
            let audit = self.reports.complete_audits.get(rule);
            let has_passed_the_audit = audit.is_some_and(|it| created <= *it);
            let our_failure = ours.iter().find_map(|it| it.violation());
            let why_unchecked = ours.iter().find_map(|it| match &it.outcome {
                Outcome::NotChecked(why) => Some(why),
                _ => None,
            });
            if let Some(why) = why_unchecked {
                self.unchecked.entry(name).or_insert_with(|| why.clone());
            }
            if why_unchecked.is_some() || theirs.is_empty() && !has_passed_the_audit {
                self.uncompared += usize::from(!ours.is_empty());
                if audit.is_some() && our_failure.is_some() {
                    self.unaudited.push(format!("{object}: {rule} fails here, and Gatekeeper's last audit is older than the object"));
                }
                continue;
            }
            let their_failure = theirs
                .iter()
                .find(|it| !["pass", "skip"].contains(&&*it.result));
            let brief = |message| shorten(message, LONGEST_MESSAGE);
            match (their_failure, our_failure) {
                (Some(theirs), None) => self.differences.push(format!(
                    "{object}: {rule} passes here, and the engine reports `{}`: {}",
                    theirs.result,
                    brief(&theirs.message)
                )),
                (None, Some(ours)) => self.differences.push(format!(
                    "{object}: {rule} passes in the engine, and fails here: {}",
                    brief(&ours.message)
                )),
                _ => self.agreeing += usize::from(!(ours.is_empty() && theirs.is_empty())),
            }
        }
    }
}

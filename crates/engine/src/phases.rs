//! One round of evaluation in each phase, as the `Evaluation` that modes and exemptions apply to.

use std::cell::RefCell;
use std::collections::BTreeSet;

use admission::{Evaluation, Mode, ModeOf, Outcome, Request, RuleName, RuleResult, Unreadable};
use admission_image::ImageLookup;
use admission_policy::{Binding, Context, Lookup, PolicySet, Round, Rule, Unmatchable};

use crate::languages::DECODERS;

/// The API server drops an audit annotation whose key is longer.
const LONGEST_KEY: usize = 63;

/// The evaluation with what is known so far, and what would let the next round say more.
type Evaluated = Result<(Evaluation, Wanted), Unmatchable>;

/// The lookups that have no answer yet.
pub struct Wanted {
    pub objects: BTreeSet<Lookup>,
    pub images: BTreeSet<ImageLookup>,
}

pub fn validate(set: &PolicySet, request: &Request<'_>, context: &Context<'_>) -> Evaluated {
    set.validate(request, context, DECODERS).map(recorded)
}

/// A policy that is not in force must not show in what the next one sees. So what it would change
/// takes a second pass, with all of them.
pub fn mutate(
    set: &PolicySet,
    request: &Request<'_>,
    context: &Context<'_>,
    ceiling_of: ModeOf<'_>,
) -> Evaluated {
    let mode_of = |rule: &RuleName, own: Mode| Some(ceiling_of(rule)?.at_most(own));
    let passed_over = RefCell::new(Vec::new());
    let mut real = set.mutate(request, context, DECODERS, |rule, binding| {
        let mode = mode_of(&rule.name, binding.mode);
        if mode != Some(Mode::Deny) {
            passed_over.borrow_mut().push((&rule.name, mode));
        }
        mode == Some(Mode::Deny)
    })?;
    let passed_over = passed_over.into_inner();
    let mut round = std::mem::take(&mut real.round);
    let result = |name: &RuleName, outcome, mode| RuleResult::new(name.clone(), outcome, mode);
    let patches = real
        .changed_by
        .iter()
        .map(|it| result(it, Outcome::Patch, Mode::Deny));
    let exempt = passed_over.iter().filter(|(_, mode)| mode.is_none());
    let exempt = exempt.map(|(name, _)| result(name, Outcome::Exempt, Mode::Deny));
    round.results.extend(patches.chain(exempt));

    let mut unapplied = Vec::new();
    if passed_over.iter().any(|(_, mode)| mode.is_some()) {
        let is_not_exempt = |rule: &Rule, _: &Binding| ceiling_of(&rule.name).is_some();
        let all = set.mutate(request, context, DECODERS, is_not_exempt)?;
        // What only warns must deny nothing.
        unapplied = all.patch_from(&real).unwrap_or_default();
        let changing = passed_over
            .iter()
            .filter(|(name, _)| all.changed_by.contains(name));
        let patches =
            changing.filter_map(|(name, mode)| Some(result(name, Outcome::Patch, (*mode)?)));
        let is_new = |it: &RuleResult| {
            passed_over
                .iter()
                .any(|(name, _)| name.is_same_rule(&it.rule))
                && mode_of(&it.rule, it.mode) != Some(Mode::Deny)
        };
        round.results.extend(patches);
        round
            .results
            .extend(all.round.results.into_iter().filter(is_new));
        round.wanted.extend(all.round.wanted);
        round.wanted_images.extend(all.round.wanted_images);
    }
    let (mut evaluation, wanted) = recorded(round);
    let patch = real
        .patch()
        .map_err(|error| Unreadable::new("object".to_owned(), error.to_string()));
    let patch = evaluation.read(patch).unwrap_or_default();
    evaluation.mutate(patch, unapplied);
    Ok((evaluation, wanted))
}

fn recorded(round: Round) -> (Evaluation, Wanted) {
    let mut evaluation = Evaluation::default();
    round
        .results
        .into_iter()
        .for_each(|it| evaluation.record(it));
    for (policy, key, value) in round.annotations {
        evaluation.annotate(annotation_key(&policy, &key), value);
    }
    let (objects, images) = (round.wanted, round.wanted_images);
    (evaluation, Wanted { objects, images })
}

/// The API server puts the webhook's name and a slash in front, where it would put the policy's.
fn annotation_key(policy: &str, key: &str) -> String {
    let whole = format!("{policy}.{}", key.replace('/', "."));
    let end = &whole[whole.ceil_char_boundary(whole.len().saturating_sub(LONGEST_KEY))..];
    end.trim_start_matches(['-', '_', '.']).to_owned()
}

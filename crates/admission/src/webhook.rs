//! What a webhook is: its names and its kind, its settings and rules.

use std::time::Instant;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Context, Description, Evaluation, Labels, Mode, Request, RuleName, WebhookSpec};

/// A set of rules for one kind. It knows nothing of HTTP, Lambda, modes or exemptions.
///
/// The [crate's example](crate#example) has a whole one.
pub trait Webhook: Send + Sync + 'static {
    /// Where and for what the API server calls this webhook.
    const SPEC: WebhookSpec;

    /// The keys of this webhook's section, other than `enabled`, `mode` and `failurePolicy`.
    type Settings: DeserializeOwned + JsonSchema;

    /// Whether a request that is not a dry run writes anything.
    fn has_side_effects(&self) -> bool {
        false
    }

    /// Evaluates a CREATE or an UPDATE of the registered kind, whose `object` is a JSON object.
    fn evaluate(
        &self,
        request: &Request<'_>,
        context: &Context,
    ) -> impl Future<Output = Evaluation> + Send;
}

/// A webhook that is a value, and sees every request that it is sent: any kind, subresource and
/// operation. A [`Webhook`] is one of these behind a screen.
pub trait DynWebhook: Send + Sync + 'static {
    /// Where and for what the API server calls this webhook.
    fn description(&self) -> Description;

    /// Evaluates a request. Rules that build on each other ask `mode_of` which are in force.
    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        mode_of: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation>;

    /// Looks up the labels of a Namespace, for an exemption that selects by them. It gives `None`
    /// if they cannot be had.
    fn namespace_labels<'a>(
        &'a self,
        _name: &'a str,
        _deadline: Instant,
    ) -> BoxFuture<'a, Option<Labels>> {
        Box::pin(async { None })
    }
}

/// The most that the settings leave of a rule in one request. It is `None` if they exempt it.
pub type ModeOf<'a> = &'a (dyn Fn(&RuleName) -> Option<Mode> + Sync);

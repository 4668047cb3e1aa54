//! A [`Webhook`] as a [`DynWebhook`]: its rules see only the writes of its own kind.

use futures_util::future::BoxFuture;

use crate::existing::lets_deletion_proceed;
use crate::{
    Context, Description, DynWebhook, Evaluation, ModeOf, Operation, Request, Unreadable, Webhook,
    WebhookSpec, quote,
};

pub(crate) struct Screened<W>(pub W);

impl<W: Webhook> DynWebhook for Screened<W> {
    fn description(&self) -> Description {
        Description {
            has_side_effects: self.0.has_side_effects(),
            ..W::SPEC.into()
        }
    }

    fn evaluate<'a>(
        &'a self,
        request: &'a Request<'a>,
        context: &'a Context,
        _: ModeOf<'a>,
    ) -> BoxFuture<'a, Evaluation> {
        Box::pin(async {
            let evaluation = match screen(request, &W::SPEC) {
                Some(settled) => settled,
                None => Evaluation::unless_it_panics(self.0.evaluate(request, context)).await,
            };
            // Asked last because most requests pass, and then need not pay for the question.
            if !evaluation.is_empty() && lets_deletion_proceed(request) {
                return Evaluation::default();
            }
            evaluation
        })
    }
}

/// Settles the requests that no rule needs to see.
fn screen(request: &Request<'_>, webhook: &WebhookSpec) -> Option<Evaluation> {
    let missing = |field: &str, expected: &str| {
        Some(
            Unreadable {
                field: field.to_owned(),
                problem: format!("expected {expected}"),
            }
            .into(),
        )
    };
    let (subresource, kind) = (request.subresource(), request.full_kind());
    match request.operation() {
        Some(Operation::Delete | Operation::Connect) => return Some(Evaluation::default()),
        _ if subresource == "status" => return Some(Evaluation::default()),
        None => return missing("request.operation", "CREATE, UPDATE, DELETE or CONNECT"),
        Some(_) if kind.name.is_empty() => return missing("request.kind", "the object's kind"),
        Some(_) => {}
    }
    let is_ours = match &*subresource {
        "" => {
            kind.name == webhook.kind
                && kind.group == webhook.group
                && kind.version == webhook.version
        }
        "scale" => webhook.scale && request.is_for_resource(webhook.group, webhook.resource),
        _ => false,
    };
    if !is_ours {
        let (name, api_version, own_kind) = (webhook.name, webhook.api_version(), webhook.kind);
        let sent = format!(
            "{}/{} {} {subresource}",
            kind.group, kind.version, kind.name
        );
        let sent = quote(sent.trim_matches([' ', '/']));
        let mut evaluation = Evaluation::default();
        evaluation.warn(format!(
            "webhook {name} is misregistered: it is for {api_version} {own_kind}, \
             and was sent {sent}, which it allowed unchecked"
        ));
        return Some(evaluation);
    }
    (!request.has_object()).then(|| request.object().mismatch("an object").into())
}

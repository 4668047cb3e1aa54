//! `admitctl reconcile`

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use admission_background::{
    Context, Error, Event, MemoryQueue, Message, Outcome, Queue, REPORTS, Switch, TIME_PER_MESSAGE,
    Worker,
};
use admission_compiler::webhooks::{self, Phase};
use anyhow::{Result, ensure};
use futures_util::future::{BoxFuture, ready};
use serde_json::json;

use crate::args::{ClusterArgs, Output, SettingsArgs};
use crate::terminal::count;
use crate::{Exit, terminal};

/// Run your generating, cleanup and other background rules once, and update the reports, as policy-background's sweep does
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl reconcile --settings settings.yaml --dry-run
  admitctl reconcile --policies policies/")]
pub struct Args {
    /// List what would be created, changed and deleted, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// The form of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

/// A failure has been listed already, and the record keeps its work for the next sweep.
#[derive(Default)]
struct WithoutRetries {
    queue: MemoryQueue,
    unfinished: Mutex<BTreeSet<String>>,
}

impl Queue for WithoutRetries {
    fn send(&self, message: Message, delay: Duration) -> BoxFuture<'_, Result<(), Error>> {
        let Message::Retry { trigger } = message else {
            return self.queue.send(message, delay);
        };
        let mut unfinished = self
            .unfinished
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        unfinished.insert(trigger.to_string());
        Box::pin(ready(Ok(())))
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let settings = args.settings.load()?;
    let hook = webhooks::for_policies(Phase::Background);
    ensure!(
        settings.has_work(Phase::Background),
        "there is no rule that generates, deletes or changes stored objects, and `reports` is off: pass --policies"
    );
    settings.installed(&[hook])?;
    let cluster = args.cluster.connect().await?;
    let rules = settings.background_work(cluster.lookups())?;
    let idle = rules.set().rules().count() - rules.in_force().count();
    if idle > 0 {
        terminal::warn(format_args!(
            "left out {}, whose mode is not deny",
            count(idle, "rule")
        ));
    }
    let mut worker = Worker::new(rules, cluster.api_server());
    let mut switch = Switch::default();
    if args.dry_run {
        worker = worker.dry_run();
    } else {
        switch = Switch::read(worker.client(Instant::now() + TIME_PER_MESSAGE)).await?;
        ensure!(
            !switch.is_off,
            "policy-background is disabled: run `admitctl enable`, or pass --dry-run"
        );
        for rule in &switch.disabled_rules {
            terminal::warn(format_args!("left out {rule}, which is disabled"));
        }
        // The worker's own group may not. If it is missing, the first record's write says so.
        let _ = admission_install::own::create_namespace(&cluster).await;
    }

    let (queue, events) = (WithoutRetries::default(), Mutex::new(BTreeSet::new()));
    let counts = Mutex::new(BTreeMap::<_, usize>::new());
    let report = |event: Event| match event.outcome {
        Outcome::Counted(name, count) => {
            let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
            *counts.entry((event.rule == REPORTS, name)).or_default() += count;
        }
        _ => {
            _ = events
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(event)
        }
    };
    let mut errors = Vec::new();
    queue.send(Message::Sweep, Duration::ZERO).await?;
    while !queue.queue.is_empty() {
        let message = queue.queue.receive().await;
        let context = Context {
            queue: &queue,
            report: &report,
            disabled: &switch.disabled_rules,
            deadline: Instant::now() + TIME_PER_MESSAGE,
        };
        errors.extend(
            worker
                .handle(&message, context)
                .await
                .err()
                .map(|it| it.to_string()),
        );
    }
    let events = events.into_inner()?;
    if !events
        .iter()
        .any(|it| matches!(it.outcome, Outcome::Failed(_)))
    {
        let unfinished = queue.unfinished.into_inner()?.into_iter();
        errors.extend(unfinished.map(|it| format!("another worker is busy with {it}: try again")));
    }
    print(&args, &events)?;
    errors.iter().for_each(terminal::error);
    let counts = counts.into_inner()?;
    if settings.reports() {
        let list = |of_reports, names: &[&'static str]| {
            let count = |&name| format!("{} {name}", counts.get(&(of_reports, name)).unwrap_or(&0));
            Vec::from_iter(names.iter().map(count)).join(", ")
        };
        terminal::note(format_args!(
            "Results: {}",
            list(false, &["pass", "fail", "error", "skip"])
        ));
        if !args.dry_run {
            terminal::note(format_args!(
                "Reports: {}",
                list(true, &["created", "updated", "deleted"])
            ));
        }
    }
    let number = |name| events.iter().filter(|it| it.outcome.name() == name).count();
    let summary = [
        "created", "updated", "deleted", "adopted", "skipped", "failed",
    ]
    .map(|it| format!("{} {it}", number(it)));
    terminal::note(format_args!(
        "{}{}",
        summary.join(", "),
        if args.dry_run { " (dry run)" } else { "" }
    ));
    Ok(Exit::of(number("held"), number("failed") + errors.len()))
}

fn print(args: &Args, events: &BTreeSet<Event>) -> Result<()> {
    let text = |it: &Option<_>| it.as_ref().map(admission_background::Reference::to_string);
    match args.output {
        Output::Json => {
            let results = events.iter().map(|it| {
                json!({
                    "rule": it.rule.to_string(),
                    "trigger": text(&it.trigger),
                    "object": text(&it.object),
                    "result": it.outcome.name(),
                    "message": it.outcome.message(),
                })
            });
            terminal::print_json(
                &json!({"dryRun": args.dry_run, "results": Vec::from_iter(results)}),
            )?;
        }
        Output::Text if events.is_empty() => {}
        Output::Text => {
            let row = |it: &Event| {
                let [object, trigger] =
                    [&it.object, &it.trigger].map(|it| text(it).unwrap_or_else(|| "-".to_owned()));
                [
                    it.outcome.name().to_owned(),
                    object,
                    it.rule.to_string(),
                    trigger,
                    it.outcome.message().unwrap_or_default(),
                ]
            };
            terminal::print_table(
                ["RESULT", "OBJECT", "RULE", "TRIGGER", "BECAUSE"],
                events.iter().map(row),
            )?;
        }
    }
    Ok(())
}

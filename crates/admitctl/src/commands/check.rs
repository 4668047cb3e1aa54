//! `admitctl check`

mod checker;
mod input;
mod objects;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use admission::KnownObjects;
use admission_compiler::duplicates::Duplicates;
use admission_compiler::webhooks::{self, Lookups};
use admission_install::cluster::crds;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_manifest::apiserver::schema::Schemas;
use admission_manifest::repository::{Glob, Repository};
use admission_manifest::sources;
use anyhow::{Result, bail, ensure};

use self::checker::Checker;
use self::input::Input;
use self::objects::{Found, Manifest, Sorter};
use crate::args::{ClusterArgs, RegistryArgs, Selection, SettingsArgs};
use crate::pipeline::Pipeline;
use crate::report::{Format, Report};
use crate::{Exit, terminal};

/// Evaluate manifests as `kubectl apply` would have them evaluated, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl check . --policies policies/ --settings settings.yaml --exclude vendor
  helm template shop ./chart | admitctl check -
  admitctl check app.yaml --old <(kubectl get -f app.yaml -o yaml)
  admitctl check k8s/ --output sarif > admitctl.sarif
  admitctl check maintenance.yaml --context production

With a cluster, given by --kubeconfig or --context, an object that exists there is checked as an
update. A NodeMaintenance is checked only against a cluster.")]
pub struct Args {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The objects as they are now. One that is found here is checked as an update. Repeatable
    #[arg(long, value_name = "FILE")]
    old: Vec<PathBuf>,

    /// The objects that policies look up. With no cluster, there are no others. Repeatable
    #[arg(long, value_name = "FILE")]
    lookup_from: Vec<PathBuf>,

    /// The time of the requests, such as 2030-12-24T12:00:00Z, instead of the present
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,

    /// In a folder, leave out the files and folders that match. Repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<Glob>,

    /// What reports call standard input
    #[arg(long, value_name = "NAME", default_value = "-")]
    stdin_name: String,

    /// Exit with 2 if anything was skipped with a warning or not checked, or nothing was found
    #[arg(long)]
    strict: bool,

    /// The form of the report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    #[arg(value_parser = Format::for_files())]
    output: Format,

    /// Print the mutated objects as YAML, and the report on standard error
    #[arg(long, conflicts_with = "output")]
    print_mutated: bool,

    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,

    /// Pass the openshift-* namespaces, as `manifests --openshift` does
    #[arg(long)]
    openshift: bool,

    /// Apply only the webhooks' rules, and not the shipped CRDs or a Deployment's field types
    #[arg(long)]
    no_schema: bool,

    #[command(flatten)]
    user: crate::args::UserArgs,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    registry: RegistryArgs,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let paths = args.files.iter().chain(&args.old).chain(&args.lookup_from);
    let stdin_uses = paths.filter(|path| *path == Path::new("-")).count();
    ensure!(stdin_uses <= 1, "standard input can be read only once");

    let settings = args
        .settings
        .load()?
        .asking_registries(args.registry.is_allowed);
    let hooks = settings.installed(&args.webhooks.named())?;
    let lookups = args.cluster.lookups().unwrap_or(Lookups::None);
    let settings = crds::complete(settings, lookups).await;
    let mut definitions = Vec::from_iter(settings.policies().definitions());
    let mut pipeline = Pipeline::new(&hooks, settings, lookups, args.openshift)?;
    pipeline.user = args.user.authenticated();
    pipeline.now = args.now;
    let cluster = args.cluster.connect_if_asked().await?;

    let repository = Repository::find(&args.files, &args.exclude)?;
    let mut input = Input::new(repository.sources, &args.stdin_name);
    let mut stand_ins = Input::new(sources(&args.lookup_from), &args.stdin_name);
    let old = Input::new(sources(&args.old), &args.stdin_name);

    let ours = webhooks::ALL.iter().filter(|hook| hook.crd.is_some());
    let mut kinds = Kinds::built_in(ours.map(|hook| Kind::from(&hook.spec)));
    let match_rules = pipeline.match_rules.clone();
    let mut known = KnownObjects::default();
    known.is_complete = cluster.is_none() && !args.lookup_from.is_empty();
    if pipeline.needs_namespaces() {
        stand_ins.learn(&mut definitions, &mut pipeline.namespaces, &mut known);
        input.learn(&mut definitions, &mut pipeline.namespaces, &mut known);
        for definition in &definitions {
            kinds.learn(definition.kind.clone());
        }
        definitions.retain(|it| match_rules.covers(&it.kind) || match_rules.looks_up(&it.kind));
        pipeline.definitions = definitions;
        if let Some(cluster) = &cluster {
            // What it fails to tell is guessed, with a warning.
            let served = cluster.kinds(|group| match_rules.has_group(group)).await?;
            served.into_iter().flatten().for_each(|it| kinds.learn(it));
        }
    }
    let sorter = Sorter {
        kinds,
        match_rules,
        namespace: args.namespace,
    };

    let crds = Vec::from_iter(webhooks::ALL.iter().filter_map(|hook| hook.crd));
    let mut checker = Checker {
        pipeline,
        cluster,
        schemas: (!args.no_schema).then(|| Schemas::of(&crds)).transpose()?,
        old: (!args.old.is_empty()).then(HashMap::new),
        print_mutated: args.print_mutated,
        duplicates: Duplicates::default(),
        asked_for_crds: HashSet::new(),
        doubts_shown: HashSet::new(),
        known,
    };
    for found in stand_ins.objects(sorter.clone()) {
        if let Some(manifest) = readable(found, "--lookup-from")? {
            checker.remember_unchecked(&manifest);
        }
    }
    for found in old.objects(sorter.clone()) {
        if let (Some(manifest), Some(old)) = (readable(found, "--old")?, &mut checker.old) {
            old.insert(manifest.key(), manifest.object().to_string());
        }
    }

    let mut report = match args.print_mutated {
        true => Report::aside(),
        false => Report::new(args.output)?,
    };
    let mut warned_of = repository.unrendered.len();
    for (folder, advice) in repository.unrendered {
        terminal::warn(format_args!("{}: {advice}", folder.display()));
    }
    for found in input.objects(sorter) {
        match found {
            Found::Manifest(manifest) => checker.check(&manifest, &mut report).await?,
            Found::Bystander(manifest) => {
                checker.remember_unchecked(&manifest);
                report.totals.skipped += 1;
            }
            Found::Problem(problem) => report.problem(problem),
            Found::Skipped(why) => {
                warned_of += usize::from(why.is_some());
                why.into_iter().for_each(terminal::warn);
                report.totals.skipped += 1;
            }
        }
    }

    let totals = report.finish()?;
    terminal::note(&totals);
    if totals.objects() + totals.errors == 0 {
        terminal::warn("nothing to check: found no object that a webhook is for");
    }
    let is_empty = totals.objects() + totals.skipped == 0;
    if args.strict && (is_empty || warned_of + totals.not_checked > 0) {
        terminal::error(if is_empty {
            "--strict: there are no documents"
        } else {
            "--strict: not everything was evaluated"
        });
        return Ok(Exit::Failed);
    }
    Ok(totals.exit())
}

/// An object that cannot be read would pass for one that is not there, so it stops everything.
fn readable(found: Found, option: &str) -> Result<Option<Manifest>> {
    match found {
        Found::Manifest(manifest) | Found::Bystander(manifest) => Ok(Some(manifest)),
        Found::Problem(problem) => bail!("cannot use {option}: {problem}"),
        Found::Skipped(_) => Ok(None),
    }
}

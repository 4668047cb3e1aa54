//! `admitctl check`

mod earlier;
mod objects;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use admission_catalog::review::{Subject, User};
use admission_catalog::settings::SettingsFile;
use admission_catalog::webhooks::Lookups;
use admission_manifest::apiserver::schema::Schemas;
use admission_manifest::apiserver::update;
use admission_registration::cluster::{Cluster, cause};
use anyhow::{Result, bail, ensure};
use serde_json::Value;

use self::earlier::Earlier;
use self::objects::{Found, Key, Manifest};
use crate::args::{ClusterArgs, Selection, SettingsArgs};
use crate::pipeline::Pipeline;
use crate::report::{Entry, Flaw, Format, Problem, Report};
use crate::{Exit, terminal};

/// Judge manifests as `kubectl apply` would have them judged, with no cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl check k8s/ --settings settings.yaml
  helm template shop ./chart | admitctl check -
  admitctl check app.yaml --old <(kubectl get -f app.yaml -o yaml)
  admitctl check k8s/ --output sarif > admitctl.sarif
  admitctl check maintenance.yaml --context production

A NodeMaintenance is checked only against a cluster, given by --kubeconfig or --context.")]
pub struct Args {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The objects as they are now. One that is found here is checked as an update. Repeatable
    #[arg(long, value_name = "FILE")]
    old: Vec<PathBuf>,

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
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let stdin_uses = args
        .files
        .iter()
        .chain(&args.old)
        .filter(|path| *path == Path::new("-"));
    ensure!(
        stdin_uses.count() <= 1,
        "standard input can be read only once"
    );
    let hooks = args.webhooks.hooks();
    let lookups = args.cluster.lookups();
    let (settings, user) = (args.settings.load()?, args.user.authenticated());
    let mut checker = Checker {
        cluster: match lookups {
            Some(_) => Some(args.cluster.connect().await?),
            None => None,
        },
        pipeline: Pipeline::new(
            &hooks,
            &settings,
            lookups.unwrap_or(Lookups::None),
            user.clone(),
            args.openshift,
        )?,
        schemas: (!args.no_schema).then(Schemas::shipped).transpose()?,
        old: old_objects(objects::find(&args.old, &hooks, &args.namespace))?,
        expects_old: !args.old.is_empty(),
        print_mutated: args.print_mutated,
        earlier: Earlier::default(),
        settings,
        user,
    };

    let mut report = if args.print_mutated {
        Report::aside()
    } else {
        Report::new(args.output)?
    };
    for found in objects::find(&args.files, &hooks, &args.namespace) {
        match found {
            Found::Manifest(manifest) => checker.check(&manifest, &mut report).await?,
            Found::Problem(problem) => report.problem(problem),
            Found::Skipped(why) => {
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
    Ok(totals.exit())
}

/// An old object that cannot be read would turn an update into a create, so it stops everything.
fn old_objects(found: impl Iterator<Item = Found>) -> Result<HashMap<Key, Value>> {
    let mut objects = HashMap::new();
    for found in found {
        match found {
            Found::Manifest(manifest) => drop(objects.insert(manifest.key(), manifest.object())),
            Found::Problem(problem) => bail!("cannot use --old: {problem}"),
            Found::Skipped(_) => {}
        }
    }
    Ok(objects)
}

struct Checker {
    pipeline: Pipeline,
    schemas: Option<Schemas>,
    old: HashMap<Key, Value>,
    expects_old: bool,
    cluster: Option<Cluster>,
    print_mutated: bool,
    earlier: Earlier,
    settings: SettingsFile,
    user: User,
}

impl Checker {
    async fn check(&mut self, manifest: &Manifest, report: &mut Report) -> Result<()> {
        let mut entry = manifest.entry();
        match self.judge(manifest, &mut entry).await {
            Ok(object) => {
                if manifest.hook.needs_cluster() && entry.allowed == Some(true) {
                    self.earlier.add(&object);
                }
                if self.print_mutated {
                    terminal::print_yaml(&object)?;
                }
            }
            Err(error) => {
                entry.allowed = None;
                entry.messages = vec![format!("{error:#}")];
                let message = format!("cannot check {entry}: {error:#}");
                report.problem(Problem {
                    file: entry.file.clone(),
                    line: entry.line,
                    message,
                });
            }
        }
        for finding in &mut entry.findings {
            finding.line = Some(manifest.node.line_of(&finding.field));
        }
        report.add(&entry)
    }

    /// The API server's steps, in its order. Returns the object that it would store.
    async fn judge(&self, manifest: &Manifest, entry: &mut Entry) -> Result<Value> {
        let (kind, schemas) = (manifest.hook.registration.kind, self.schemas.as_ref());
        let prune = |object: &mut Value| schemas.map(|schemas| schemas.prune(kind, object));
        let mut subject = Subject {
            object: manifest.object(),
            old: self.old_object(manifest).await?,
            namespace: manifest.namespace.as_deref(),
        };
        if let Some(old) = &mut subject.old {
            update::prepare(old, &mut subject.object);
            prune(old);
        } else if self.expects_old {
            entry
                .warnings
                .push("it is not in --old, so it is checked as a new object".to_owned());
        }
        let mut faults = prune(&mut subject.object).unwrap_or_default();
        let needs_lookups = manifest.hook.needs_cluster() && subject.old.is_none();
        if needs_lookups && self.cluster.is_none() {
            entry
                .messages
                .push("its rules need a cluster: pass --kubeconfig or --context".to_owned());
        } else if needs_lookups && let Some(cluster) = self.earlier.rival_of(&subject.object)? {
            let (lookups, user) = (Lookups::Snapshot(&cluster), self.user.clone());
            let pipeline = Pipeline::new(&[manifest.hook], &self.settings, lookups, user, false)?;
            pipeline.admit(&mut subject, entry).await?;
        } else {
            self.pipeline.admit(&mut subject, entry).await?;
        }
        faults.extend(
            schemas
                .into_iter()
                .flat_map(|schemas| schemas.validate(kind, &subject.object)),
        );
        for fault in faults {
            // A rule's account of a field is the more helpful one.
            if !entry
                .findings
                .iter()
                .any(|finding| finding.denies && finding.field == fault.field)
            {
                entry.deny(Flaw {
                    webhook: None,
                    rule: "schema".to_owned(),
                    denies: true,
                    line: None,
                    field: fault.field,
                    message: fault.message,
                    fix: fault.fix,
                });
            }
        }
        Ok(subject.object)
    }

    /// Applying a NodeMaintenance that exists updates it: it is no duplicate of itself.
    async fn old_object(&self, manifest: &Manifest) -> Result<Option<Value>> {
        let given = self.old.get(&manifest.key());
        match (&self.cluster, manifest.name()) {
            (Some(cluster), Some(name)) if given.is_none() && manifest.hook.needs_cluster() => {
                cluster
                    .get(&manifest.hook.registration, name)
                    .await
                    .map_err(cause)
            }
            _ => Ok(given.cloned()),
        }
    }
}

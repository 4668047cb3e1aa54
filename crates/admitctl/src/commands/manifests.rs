//! `admitctl manifests`

use std::path::PathBuf;

use admission_compiler::install::Install;
use admission_install::configuration::{Address, Configuration, Target};
use admission_install::endpoint::read_ca_bundle;
use admission_install::{gitops, native, own};
use anyhow::{Result, bail, ensure};
use clap::ArgGroup;

use crate::args::{KubeVersion, PathSecretArgs, Selection, SettingsArgs};
use crate::{Exit, terminal};

/// Print the webhook configurations and the native policies, ready for `kubectl apply -f -`
#[derive(clap::Args)]
#[command(group = ArgGroup::new("target").args(["url", "service"]), after_help = "\
Examples:
  admitctl manifests --url https://example.com --settings settings.yaml | kubectl apply -f -
  admitctl manifests --url https://localhost:9443 --ca-bundle admitctl-ca.crt
  admitctl manifests --service admission/admitctl --inject-ca-from admission/admitctl")]
pub struct Args {
    /// The address that the webhooks' paths are added to
    #[arg(long, value_parser = parse_url)]
    url: Option<String>,

    /// The Service in front of `admitctl serve`. The port is 443 unless given. NS is left out
    #[arg(long, value_name = "NS/NAME[:PORT]", value_parser = parse_service)]
    service: Option<(String, String, u16)>,

    /// The CA to trust, in PEM. Leave it out for a publicly trusted certificate
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,

    /// Have cert-manager inject the CA of this Certificate
    #[arg(long, value_name = "NS/NAME", value_parser = parse_reference)]
    #[arg(conflicts_with = "ca_bundle")]
    inject_ca_from: Option<(String, String)>,

    /// Leave out the openshift-* namespaces too
    #[arg(long)]
    openshift: bool,

    #[command(flatten)]
    kube_version: KubeVersion,

    #[command(flatten)]
    webhooks: Selection,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    path_secret: PathSecretArgs,

    /// Print this text, or else ${ADMISSION_PATH_SECRET}, in place of the secret
    #[arg(long, value_name = "TEXT", conflicts_with = "path_secret_arn")]
    #[arg(num_args = 0..=1, default_missing_value = "${ADMISSION_PATH_SECRET}")]
    path_secret_placeholder: Option<String>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let settings = args.settings.load()?;
    let secret = args.path_secret.read().await?;
    let hooks = settings.installed(&args.webhooks.named())?;
    let install = Install::compile(&settings, &hooks, &args.kube_version.server(args.openshift))?;
    if !install.native.is_empty() {
        terminal::note(
            "Only an API server knows what its type checker refuses, and none was asked: apply this with --dry-run=server first",
        );
    }
    // The Service's namespace, and one that the settings name, are the user's: `kubectl apply` would
    // replace their labels, and `kubectl delete` would delete all that is in them.
    let has_service = matches!(&args.service, Some((namespace, ..)) if namespace == own::NAMESPACE);
    let mut objects = install.objects;
    objects.retain(|it| it["metadata"]["name"] == own::NAMESPACE && !has_service);
    let mut natives = Vec::from_iter(install.native.into_iter().map(native::for_kubectl_apply));
    gitops::annotate(&mut natives);
    objects.extend(natives);
    objects.extend(install.rbac);

    let mut configurations = Vec::new();
    if let Some(function) = install.webhooks.first().map(|it| it.hook.function()) {
        let target = match (args.url, args.service) {
            (Some(base), _) => Target::Url(base),
            (None, Some((namespace, name, port))) => Target::Service {
                namespace,
                name,
                port,
            },
            (None, None) => bail!("{function} must be called: pass --url or --service"),
        };
        let address = Address {
            target,
            secret: secret.or(args.path_secret_placeholder),
            ca_bundle: args.ca_bundle.as_deref().map(read_ca_bundle).transpose()?,
        };
        for webhook in &install.webhooks {
            let mut configuration =
                Configuration::new(webhook)?.with_address(webhook.hook, &address);
            if let Some((namespace, name)) = &args.inject_ca_from {
                let certificate = format!("{namespace}/{name}");
                configuration.annotate("cert-manager.io/inject-ca-from", certificate);
            }
            configurations.push(configuration.object);
        }
    }
    objects.iter().try_for_each(terminal::print_yaml)?;
    configurations.iter().try_for_each(terminal::print_yaml)?;
    Ok(Exit::Clean)
}

/// Refuses what the API server would, but before half of the configurations are applied.
fn parse_url(text: &str) -> Result<String> {
    let url: http::Uri = text.parse()?;
    ensure!(
        url.scheme_str() == Some("https"),
        "the API server calls only https:// URLs"
    );
    let has_user = url.authority().is_some_and(|it| it.as_str().contains('@'));
    ensure!(
        !has_user && !text.contains(['?', '#']),
        "the API server takes no user, query or fragment in a URL"
    );
    Ok(text.to_owned())
}

fn parse_service(text: &str) -> Result<(String, String, u16)> {
    let (reference, port) = text.split_once(':').unwrap_or((text, "443"));
    let (namespace, name) = parse_reference(reference)?;
    match port.parse() {
        Ok(port @ 1..) => Ok((namespace, name, port)),
        _ => bail!("the port must be a number from 1 to 65535"),
    }
}

fn parse_reference(text: &str) -> Result<(String, String)> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok((namespace.to_owned(), name.to_owned()))
        }
        _ => bail!("expected NAMESPACE/NAME"),
    }
}

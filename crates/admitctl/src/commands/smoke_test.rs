//! `admitctl smoke-test`

use std::time::Duration;

use anyhow::Result;

use crate::Exit;
use crate::args::TargetArgs;

/// Check a deployed stack from end to end, without changing anything
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  admitctl smoke-test
  admitctl smoke-test --stack-name admission-staging --region eu-west-1 --context staging")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let target = args.target.open(Duration::ZERO).await?;
    let is_well = admission_aws::smoke::run(&target).await?;
    Ok(Exit::of(usize::from(!is_well), 0))
}

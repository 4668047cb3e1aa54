//! `admitctl check`.

mod built_in;
mod input;
mod mutations;
mod policies;
mod reports;
mod repository;

use crate::command::{Folder, Output};
use crate::objects::Documents;

const DENIAL: &str = "need to set RunAsNonRoot";

/// Checks a file named `o.yaml`.
fn check(objects: impl Documents, flags: &str) -> Output {
    Folder::new()
        .with("o.yaml", objects)
        .run(&format!("check o.yaml {flags}"))
}

fn check_with_policies(policies: impl Documents, objects: impl Documents, flags: &str) -> Output {
    let folder = Folder::new()
        .with("p.yaml", policies)
        .with("o.yaml", objects);
    folder.run(&format!("check o.yaml --policies p.yaml {flags}"))
}

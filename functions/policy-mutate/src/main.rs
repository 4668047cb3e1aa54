//! The Lambda bootstrap.

use admission::Lookups;
use policy_mutate::HOOK;

fn main() -> std::process::ExitCode {
    admission_runtime::run_dynamic(&HOOK.spec, |settings| {
        (HOOK.build)(settings, Lookups::Environment)
    })
}

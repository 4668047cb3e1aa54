//! One module for each command. None calls another.

pub mod audit;
pub mod bundle;
pub mod chart_values;
pub mod check;
pub mod convert;
pub mod deploy;
pub mod doctor;
pub mod manifests;
pub mod migrate;
pub mod policies;
pub mod reconcile;
pub mod replay;
pub mod serve;
pub mod smoke_test;
pub mod status;
pub mod switch;
pub mod test;

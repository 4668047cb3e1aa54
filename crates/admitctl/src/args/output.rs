//! `--output`, for the commands whose report is not about objects.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

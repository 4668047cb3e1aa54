//! Runs the user's own validating policies. All of its code is `admission-engine`'s.

pub use admission_engine::VALIDATE as HOOK;

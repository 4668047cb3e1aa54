//! Runs the user's own mutating policies. All of its code is `admission-engine`'s.

pub use admission_engine::MUTATE as HOOK;

//! What the API server would make of an object.

pub mod defaults;
pub mod deployment;
pub mod schema;
pub mod update;

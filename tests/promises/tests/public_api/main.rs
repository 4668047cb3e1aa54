//! Every public item of release 5123743, with its signature. The compiler is the test: removing
//! or changing an item fails the build, so add to these files and never edit them to fit.
//!
//! What a user could build with a literal, or match with no wildcard, is built or matched so here.

#![allow(dead_code, reason = "these functions are compiled, not called")]
#![allow(clippy::type_complexity, reason = "the signatures are spelt out")]

/// Requires the type to have these traits.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        check::<$type>();
    }};
}

mod cluster;
mod functions;
mod protocol;
mod runtime;
mod webhook;

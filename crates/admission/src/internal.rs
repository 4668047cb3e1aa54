//! What this workspace's own crates need. It is no API, and may change in any release.

pub use crate::equality::go_types;
pub use crate::json::{Member, Raw};
pub use crate::quantity::arithmetic as quantity;
pub use crate::text::{printable, printable_json};

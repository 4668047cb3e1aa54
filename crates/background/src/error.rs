//! Why some work was not done.

/// Why some work was not done. No text quotes a Secret's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The API server could not be asked.
    #[error(transparent)]
    Cluster(#[from] admission_cluster::Error),
    /// The API server refused a request.
    #[error("cannot {action}: {message} ({code})")]
    Refused {
        /// The verb and the object.
        action: String,
        /// The HTTP status.
        code: u16,
        /// The API server's own words.
        message: String,
    },
    /// Somebody else was changing this at the same time. Another try may succeed.
    #[error("{0} was being changed at the same time")]
    Conflict(String),
    /// An object cannot be created, because its namespace is being deleted.
    #[error("its namespace is being deleted")]
    NamespaceTerminating,
    /// A record has no room for a change.
    #[error(
        "the record {0} is full, at 1 MiB: its kind of trigger has too many objects, or its rules \
         generate too many or read too much of the old object"
    )]
    RecordFull(String),
    /// A rule has an error for this trigger, or wants what it may not have.
    #[error("{0}")]
    Rule(String),
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

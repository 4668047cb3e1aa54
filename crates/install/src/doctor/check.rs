//! What `doctor` reports.

/// How a [`Check`] came out.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// All is well.
    Ok,
    /// It works, or could not be checked, but someone should look.
    Warn,
    /// Writes fail, or go unchecked.
    Fail,
}

/// One thing that was looked at. Whatever is not well has a fix.
pub struct Check {
    /// How it came out.
    pub level: Level,
    /// What was looked at, in a word or two.
    pub topic: &'static str,
    /// What was found.
    pub text: String,
    /// What to do about it.
    pub fix: Option<String>,
}

impl Check {
    /// For a fault that the dry run has shown to do no harm.
    pub(super) fn excused_if(mut self, harmless: bool) -> Self {
        if harmless && self.level == Level::Fail {
            self.level = Level::Warn;
        }
        self
    }
}

/// Makes the checks that have this [`Check::topic`].
#[derive(Clone, Copy)]
pub struct Topic(pub &'static str);

impl Topic {
    /// One that is [`Level::Ok`].
    pub fn ok(self, text: impl Into<String>) -> Check {
        self.check(Level::Ok, text.into(), None)
    }

    /// One that is [`Level::Warn`].
    pub fn warn(self, text: impl Into<String>, fix: impl Into<String>) -> Check {
        self.check(Level::Warn, text.into(), Some(fix.into()))
    }

    /// One that is [`Level::Fail`].
    pub fn fail(self, text: impl Into<String>, fix: impl Into<String>) -> Check {
        self.check(Level::Fail, text.into(), Some(fix.into()))
    }

    fn check(self, level: Level, text: String, fix: Option<String>) -> Check {
        Check {
            level,
            topic: self.0,
            text,
            fix,
        }
    }
}

pub(super) const REGISTER: &str =
    "register it with `admitctl deploy`, or `admitctl manifests ... | kubectl apply -f -`";
pub(super) const TRUST: &str =
    "register the CA that signed it with --ca-bundle, or none for a public one";

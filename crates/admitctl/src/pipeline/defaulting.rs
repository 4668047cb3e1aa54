//! Gives a policy the objects that an API server would, where the author wrote much less.

use admission::Role;
use admission_compiler::review::{Subject, User};
use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::{creation, defaults, update};
use jiff::Timestamp;
use serde_json::Value;

/// The API server's steps before it asks the policies of one role.
pub struct Defaulting<'a> {
    pub role: Role,
    pub definition: Option<&'a Definition>,
    pub user: &'a User,
    pub now: Timestamp,
}

impl Defaulting<'_> {
    pub fn apply<'s>(&self, subject: &Subject<'s>) -> Subject<'s> {
        let (kind, validates) = (subject.kind, self.role == Role::Validate);
        let decode = |it: &Value| defaults::decoded(kind, self.definition, subject.namespace, it);
        let (mut object, mut old) = (decode(&subject.object), subject.old.as_ref().map(decode));
        match &mut old {
            None => {
                creation::run_default_plugins(kind, &mut object);
                if validates {
                    creation::clear_status(kind, self.definition, &mut object);
                    creation::set_requester(
                        kind,
                        &mut object,
                        &self.user.username,
                        &self.user.groups,
                    );
                    creation::add_system_fields(kind, &mut object, self.now);
                }
            }
            Some(old) => {
                // An older manifest stands for what was stored of it, which the update inherits.
                if !creation::is_stored(old) {
                    for each in [&mut *old, &mut object] {
                        creation::run_default_plugins(kind, each);
                        creation::add_system_fields(kind, each, self.now);
                    }
                }
                if validates {
                    update::advance_generation(old, &mut object);
                }
            }
        }
        Subject {
            object,
            old,
            ..*subject
        }
    }
}

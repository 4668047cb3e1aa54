//! Gives a policy the objects that an API server would, where the author wrote much less.

use admission::Role;
use admission_compiler::review::Subject;
use admission_manifest::apiserver::{creation, defaults, update};
use jiff::Timestamp;
use serde_json::Value;

use super::Pipeline;

impl Pipeline {
    /// `subject` after the steps that the API server takes before it asks the policies of `role`.
    pub fn with_defaults<'s>(
        &self,
        subject: &Subject<'s>,
        role: Role,
        now: Timestamp,
    ) -> Subject<'s> {
        let (kind, validates) = (subject.kind, role == Role::Validate);
        let (definition, user) = (self.definition_of(kind), &self.user);
        let decode = |it: &Value| defaults::decoded(kind, definition, subject.namespace, it);
        let (mut object, mut old) = (decode(&subject.object), subject.old.as_ref().map(decode));
        match &mut old {
            None => {
                creation::run_default_plugins(kind, &mut object);
                if validates {
                    creation::clear_status(kind, definition, &mut object);
                    creation::set_requester(kind, &mut object, &user.username, &user.groups);
                    creation::add_system_fields(kind, &mut object, now);
                }
            }
            Some(old) => {
                // An older manifest stands for what was stored of it, which the update inherits.
                if !creation::is_stored(old) {
                    for each in [&mut *old, &mut object] {
                        creation::run_default_plugins(kind, each);
                        creation::add_system_fields(kind, each, now);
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

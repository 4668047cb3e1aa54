//! Tells the objects that load from those that are refused.

use std::collections::BTreeMap;

use admission_compiler::policies::load;
use admission_policy::{Diagnostics, Document, Loaded, Purpose};
use anyhow::{Result, ensure};

use crate::object::Object;

/// Each refused object, with the reasons.
type Refused = Vec<(Object, Vec<String>)>;

/// Takes the refused ones out of `objects` and `crds`, until the rest load. It may take several
/// rounds, since a constraint is refused once its template is gone.
pub fn load_what_loads(
    objects: &mut Vec<Object>,
    crds: &mut Vec<Object>,
) -> Result<([Loaded; 3], Refused)> {
    let mut refused = Refused::new();
    loop {
        let document = |it: &Object| Document::new(it.file_name(), it.manifest(), |_| 0);
        let documents = Vec::from_iter(objects.iter().chain(&*crds).map(document));
        let errors = match load(&documents, Purpose::Enforce) {
            Ok(loaded) => return Ok((loaded, refused)),
            Err(Diagnostics(errors)) => errors,
        };
        let mut reasons = BTreeMap::<_, Vec<_>>::new();
        for error in &errors {
            reasons
                .entry(error.origin.file.clone())
                .or_default()
                .push(error.message.clone());
        }
        let before = refused.len();
        for all in [&mut *objects, &mut *crds] {
            for object in all.extract_if(.., |it| reasons.contains_key(&it.file_name())) {
                let own = reasons[&object.file_name()].iter();
                let start = format!("{} {:?}: ", object.kind(), object.name());
                let own = own.map(|it| it.strip_prefix(&start).unwrap_or(it).to_owned());
                refused.push((object, own.collect()));
            }
        }
        ensure!(refused.len() > before, Diagnostics(errors));
    }
}

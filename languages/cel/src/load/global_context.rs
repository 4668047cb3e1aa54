//! `globalContext.Get`, whose entries are among the policy files.

use admission_cel_expressions::Expression;
use admission_global_context::{Reference, Unresolved};
use admission_policy::{Document, Purpose};

use super::Loader;
use super::kinds::Kind;
use crate::lookups::External;
use crate::program::Program;

impl<'a> Loader<'a> {
    /// Refuses an expression that reads what no entry has, or what is outside its policy's namespace.
    pub fn check_global_references(&mut self, path: &str, expression: &Expression) {
        for resolved in self.resolve(expression) {
            match resolved {
                Ok((it, _)) if !["", &it.namespace].contains(&self.namespace()) => {
                    let problem = format!(
                        "a namespaced policy reads only its own namespace: use resource.List, or \
                         give the entry {:?} that namespace",
                        it.entry
                    );
                    self.refuse(path, problem);
                }
                Ok((_, document)) => self.output.sources.extend(document.cloned()),
                Err(Unresolved::Refused(error)) if self.output.errors.contains(&error) => {}
                Err(Unresolved::Refused(error)) => self.output.errors.push(error),
                Err(problem) => self.refuse(path, problem),
            }
        }
    }

    /// What all of its expressions read.
    pub fn global_references(&self, program: &Program) -> Vec<Reference> {
        let resolved = program.expressions().flat_map(|it| self.resolve(it));
        resolved.flatten().map(|(reference, _)| reference).collect()
    }

    /// A test's mock has no document.
    fn resolve(
        &self,
        expression: &Expression,
    ) -> Vec<Result<(Reference, Option<&'a Document>), Unresolved>> {
        let calls = expression
            .externals()
            .filter(|(it, _)| *it == External::GlobalContext as usize);
        let resolved = calls.filter_map(|(_, arguments)| {
            let (entry, projection) = (
                (*arguments.first()?)?,
                (*arguments.get(1).unwrap_or(&Some("")))?,
            );
            let documents = self.documents.of(Kind::Other).into_iter();
            Some(match Reference::resolve(documents, entry, projection) {
                Err(Unresolved::NoEntry(_)) if self.purpose == Purpose::Test => Ok((
                    Reference::to_a_mock(entry, projection, self.namespace()),
                    None,
                )),
                resolved => resolved.map(|(reference, document)| (reference, Some(document))),
            })
        });
        resolved.collect()
    }
}

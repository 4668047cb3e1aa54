//! A rule's `mutate`.

use serde_json::Value;
use serde_json::value::to_raw_value;

use super::anchors::Anchored;
use super::formats::{self, Order};
use super::parser::Parser;
use crate::json_patch::OPERATIONS;
use crate::program::{ForEach, Mutation};
use crate::template::Template;

impl Parser<'_> {
    pub(super) fn mutation(&mut self, path: &str, written: &formats::Mutation) -> Option<Mutation> {
        let merge = written.patch_strategic_merge.as_ref();
        self.patch(path, merge, &written.patches_json6902, &written.foreach)
    }

    fn patch(
        &mut self,
        path: &str,
        merge: Option<&Value>,
        operations: &str,
        loops: &[formats::ForEachMutation],
    ) -> Option<Mutation> {
        match (merge, operations, loops) {
            (Some(patch), _, []) => {
                if !operations.is_empty() {
                    let problem =
                        "it has no effect beside patchStrategicMerge: make two rules of them";
                    self.warn(&format!("{path}.patchesJson6902"), problem);
                }
                let path = format!("{path}.patchStrategicMerge");
                self.check_anchors(&path, patch, Anchored::Patch);
                let prefix = &["mutate", "patchStrategicMerge"][usize::from(self.depth > 0)..];
                self.template_under(prefix, &path, patch)
                    .map(Mutation::StrategicMerge)
            }
            (None, _, []) if !operations.is_empty() => {
                self.json_patch(&format!("{path}.patchesJson6902"), operations)
            }
            (None, "", [_, ..]) => self
                .each(&format!("{path}.foreach"), loops, Self::mutation_loop)
                .map(Mutation::ForEach),
            _ => self.refuse(
                path,
                "give exactly one of patchStrategicMerge, patchesJson6902 and foreach",
            ),
        }
    }

    fn mutation_loop(
        &mut self,
        path: &str,
        written: &formats::ForEachMutation,
    ) -> Option<ForEach<Mutation>> {
        let formats::ForEachMutation {
            list,
            context,
            preconditions,
            ..
        } = written;
        let merge = written.patch_strategic_merge.as_ref();
        let each = self.for_each(path, list, context, preconditions.as_ref(), |parser| {
            parser.patch(path, merge, &written.patches_json6902, &written.foreach)
        })?;
        Some(ForEach {
            // A merge puts the item that it patches first, so going backwards keeps a list's order.
            is_descending: written
                .order
                .map_or(merge.is_some(), |it| it == Order::Descending),
            ..each
        })
    }

    fn json_patch(&mut self, path: &str, written: &str) -> Option<Mutation> {
        let mut text = self.text(path, written)?;
        let Some(yaml) = text.as_literal() else {
            text.path = ["/mutate/patchesJson6902", "/patchesJson6902"]
                [usize::from(self.depth > 0)]
            .to_owned();
            return Some(Mutation::JsonPatchText(text));
        };
        let operations = match admission_manifest::documents(yaml) {
            Ok(documents) => documents.into_iter().next().unwrap_or_default(),
            Err(error) => return self.refuse(path, format!("it is not valid YAML: {error}")),
        };
        let is_operation = |it: &Value| {
            it["op"].as_str().is_some_and(|it| OPERATIONS.contains(&it)) && it["path"].is_string()
        };
        let is_valid = operations
            .as_array()
            .is_some_and(|it| it.iter().all(is_operation));
        let problem = format!(
            "write a list of operations, each with a `path`, and an `op` of {}",
            OPERATIONS.join(", ")
        );
        self.require(is_valid, path, problem)?;
        Some(Mutation::JsonPatch(Template::Constant(
            to_raw_value(&operations).ok()?,
        )))
    }
}

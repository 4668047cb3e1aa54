//! What keeps any file within half a GiB of memory, and its aliases within its own size.

use crate::{Node, ParseError};

pub const FILE_MIB: usize = 128;
const DOCUMENT_MIB: usize = 48;
const VALUES_PER_DOCUMENT: usize = 1_000_000;
const DEPTH: usize = 100;
/// What a file's aliases may stand for, and how much more for each value that is written out.
const ALIASED_VALUES: usize = 500_000;
const ALIASED_PER_WRITTEN: usize = 20;

/// The values that one file's documents have had so far.
#[derive(Default)]
pub struct Budget {
    written: usize,
    aliased: usize,
}

impl Budget {
    pub fn count_written(&mut self) {
        self.written += 1;
    }

    pub fn count_alias(&mut self, node: &Node, line: usize) -> Result<(), ParseError> {
        let allowance = ALIASED_VALUES.max(self.written * ALIASED_PER_WRITTEN);
        self.aliased += node.size();
        ensure(self.aliased <= allowance, line, || {
            format!("aliases expand to more than {allowance} values")
        })
    }
}

pub fn check_length(document: &str, line: usize) -> Result<(), ParseError> {
    ensure(document.len() <= DOCUMENT_MIB << 20, line, || {
        format!("a document is larger than the limit of {DOCUMENT_MIB} MiB: split it")
    })
}

pub fn check_values(count: usize, line: usize) -> Result<(), ParseError> {
    ensure(count <= VALUES_PER_DOCUMENT, line, || {
        format!("a document has more than the limit of {VALUES_PER_DOCUMENT} values: split it")
    })
}

pub fn check_depth(depth: usize, line: usize) -> Result<(), ParseError> {
    ensure(depth <= DEPTH, line, || {
        format!("nested more than {DEPTH} levels deep")
    })
}

/// Fails with `message` unless the condition holds.
pub fn ensure(holds: bool, line: usize, message: impl Fn() -> String) -> Result<(), ParseError> {
    holds
        .then_some(())
        .ok_or_else(|| ParseError::at(line, message()))
}

//! How a bundle holds an expression.
//!
//! It is one JSON string: the base64 of a CRC-32 and of the expression in postcard's binary form.
//! A version 1 bundle has a JSON object instead, which is still read.

use std::fmt;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{Expression, Node};

/// Deeper than the nodes of any expression that compiles.
const DEEPEST: usize = 1024;

/// An expression that has been read, and not checked yet.
#[derive(Deserialize)]
struct Stored {
    text: String,
    nodes: Vec<(u32, Node)>,
    depth: usize,
}

impl Serialize for Expression {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = (&self.text, &self.nodes, self.depth);
        let binary = postcard::to_allocvec(&fields).map_err(ser::Error::custom)?;
        let checksum = crc32fast::hash(&binary).to_le_bytes();
        serializer.serialize_str(&BASE64_STANDARD.encode([&checksum, &*binary].concat()))
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { text, nodes, depth } = deserializer.deserialize_any(EitherForm)?;
        if !is_shallow_tree(&nodes) {
            return Err(damaged("its nodes form no tree"));
        }
        Ok(Self {
            text,
            nodes,
            depth,
            prices: OnceLock::new(),
        })
    }
}

struct EitherForm;

impl<'de> de::Visitor<'de> for EitherForm {
    type Value = Stored;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a compiled expression")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Stored, E> {
        let bytes = BASE64_STANDARD.decode(text).map_err(damaged)?;
        match bytes.split_first_chunk() {
            Some((checksum, binary)) if *checksum == crc32fast::hash(binary).to_le_bytes() => {
                postcard::from_bytes(binary).map_err(|_| {
                    E::custom("an expression was compiled by a later release, and cannot be read")
                })
            }
            _ => Err(damaged("its checksum is wrong")),
        }
    }

    fn visit_map<A: de::MapAccess<'de>>(self, version_1: A) -> Result<Stored, A::Error> {
        Stored::deserialize(MapAccessDeserializer::new(version_1))
    }
}

/// Whether an evaluation can neither go round in a circle nor overflow the stack.
fn is_shallow_tree(nodes: &[(u32, Node)]) -> bool {
    let mut depths = Vec::with_capacity(nodes.len());
    for (_, node) in nodes {
        let mut deepest = 0;
        node.for_each_operand(|id| {
            deepest = deepest.max(depths.get(id).copied().unwrap_or(DEEPEST))
        });
        if deepest >= DEEPEST {
            return false;
        }
        depths.push(deepest + 1);
    }
    !nodes.is_empty()
}

fn damaged<E: de::Error>(cause: impl fmt::Display) -> E {
    E::custom(format!("a compiled expression is damaged: {cause}"))
}

//! The types that the API server's type checker gives to the parts of an expression. An object
//! under review has no schema there, so all that is read from it is `dyn`.

/// A type whose values have no parts that an expression can select.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the variants are CEL's own types")]
pub enum Scalar {
    Bool,
    /// An int, a uint or a double, which compare by value.
    Number,
    String,
    Bytes,
    Timestamp,
    Duration,
    Quantity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Type {
    #[default]
    Dyn,
    Scalar(Scalar),
    List(Box<Self>),
    Map(Box<[Self; 2]>),
    Optional(Box<Self>),
}

pub(crate) const STRING: Type = Type::Scalar(Scalar::String);
pub(crate) const BOOL: Type = Type::Scalar(Scalar::Bool);
pub(crate) const NUMBER: Type = Type::Scalar(Scalar::Number);

/// The type of a function's result, where its arguments do not decide that.
pub(crate) fn result_of(function: &str) -> Type {
    Type::Scalar(match function {
        "_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_" | "!_" | "@in" | "bool" | "matches"
        | ".matches" | ".contains" | ".startsWith" | ".endsWith" | ".hasValue" | "isQuantity"
        | ".isLessThan" | ".isGreaterThan" => Scalar::Bool,
        "size"
        | ".size"
        | "int"
        | "uint"
        | "double"
        | ".indexOf"
        | ".lastIndexOf"
        | "_*_"
        | "_/_"
        | "_%_"
        | ".compareTo"
        | ".asInteger"
        | ".asApproximateFloat" => Scalar::Number,
        "string"
        | ".lowerAscii"
        | ".upperAscii"
        | ".trim"
        | ".charAt"
        | ".substring"
        | ".replace"
        | ".join"
        | ".find"
        | ".format"
        | "strings.quote"
        | ".getHost"
        | ".getHostname"
        | ".getScheme"
        | ".getPort"
        | ".getEscapedPath"
        | ".registry"
        | ".repository"
        | ".tag"
        | ".digest"
        | ".identifier"
        | "jsonpatch.escapeKey"
        | "base64.encode" => Scalar::String,
        "bytes" | "base64.decode" => Scalar::Bytes,
        "timestamp" => Scalar::Timestamp,
        "duration" => Scalar::Duration,
        "quantity" | ".add" | ".sub" => Scalar::Quantity,
        ".split" | ".findAll" => return Type::List(STRING.into()),
        "lists.range" => return Type::List(NUMBER.into()),
        _ => return Type::Dyn,
    })
}

//! The functions' names and signatures.

/// What an argument may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Any,
    Number,
    String,
    Array,
    ArrayOfNumbers,
    ArrayOfStrings,
    Object,
    Reference,
}

macro_rules! functions {
    ($($variant:ident = $name:ident($($($type:ident)|+),*);)*) => {
        /// A function of the standard, or of Kyverno.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $(#[doc = concat!("`", stringify!($name), "`")] $variant,)*
        }

        impl Function {
            /// The function that expressions call by this name.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name that expressions call it by.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($name),)*
                }
            }

            /// For each parameter, the types that it takes.
            pub(crate) fn parameters(self) -> &'static [&'static [Type]] {
                match self {
                    $(Self::$variant => &[$(&[$(Type::$type),+]),*],)*
                }
            }
        }
    };
}

functions! {
    // The standard's, but for `sum`, which Kyverno replaces.
    Abs = abs(Number);
    Avg = avg(ArrayOfNumbers);
    Ceil = ceil(Number);
    Contains = contains(Array | String, Any);
    EndsWith = ends_with(String, String);
    Floor = floor(Number);
    Join = join(String, ArrayOfStrings);
    Keys = keys(Object);
    Length = length(String | Array | Object);
    Map = map(Reference, Array);
    Max = max(ArrayOfNumbers | ArrayOfStrings);
    MaxBy = max_by(Array, Reference);
    Merge = merge(Object);
    Min = min(ArrayOfNumbers | ArrayOfStrings);
    MinBy = min_by(Array, Reference);
    NotNull = not_null(Any);
    Reverse = reverse(Array | String);
    Sort = sort(ArrayOfStrings | ArrayOfNumbers);
    SortBy = sort_by(Array, Reference);
    StartsWith = starts_with(String, String);
    ToArray = to_array(Any);
    ToNumber = to_number(Any);
    ToString = to_string(Any);
    Type = type(Any);
    Values = values(Object);

    // Kyverno's.
    Add = add(Any, Any);
    Base64Decode = base64_decode(String);
    Base64Encode = base64_encode(String);
    Compare = compare(String, String);
    Divide = divide(Any, Any);
    EqualFold = equal_fold(String, String);
    ImageNormalize = image_normalize(String);
    IsExternalUrl = is_external_url(String);
    Items = items(Object | Array, String, String);
    LabelMatch = label_match(Object, Object);
    Lookup = lookup(Object | Array, String | Number);
    Md5 = md5(String);
    Modulo = modulo(Any, Any);
    Multiply = multiply(Any, Any);
    ObjectFromLists = object_from_lists(Array, Array);
    ParseJson = parse_json(String);
    ParseYaml = parse_yaml(String);
    PathCanonicalize = path_canonicalize(String);
    PatternMatch = pattern_match(String, String | Number);
    Random = random(String);
    RegexMatch = regex_match(String, String | Number);
    RegexReplaceAll = regex_replace_all(String, String | Number, String | Number);
    RegexReplaceAllLiteral = regex_replace_all_literal(String, String | Number, String | Number);
    Replace = replace(String, String, String, Number);
    ReplaceAll = replace_all(String, String, String);
    Round = round(Number, Number);
    SemverCompare = semver_compare(String, String);
    Sha1 = sha1(String);
    Sha256 = sha256(String);
    Split = split(String, String);
    Subtract = subtract(Any, Any);
    Sum = sum(Array);
    TimeAdd = time_add(String, String);
    TimeAfter = time_after(String, String);
    TimeBefore = time_before(String, String);
    TimeBetween = time_between(String, String, String);
    TimeDiff = time_diff(String, String);
    TimeNow = time_now();
    TimeNowUtc = time_now_utc();
    TimeParse = time_parse(String, String);
    TimeSince = time_since(String, String, String);
    TimeToCron = time_to_cron(String);
    TimeTruncate = time_truncate(String, String);
    TimeUtc = time_utc(String);
    ToBoolean = to_boolean(String);
    ToLower = to_lower(String);
    ToUpper = to_upper(String);
    Trim = trim(String, String);
    TrimPrefix = trim_prefix(String, String);
    Truncate = truncate(String, Number);
    X509Decode = x509_decode(String);
}

impl Function {
    /// Whether its last parameter may be repeated.
    pub(crate) fn is_variadic(self) -> bool {
        matches!(self, Self::Merge | Self::NotNull)
    }

    /// The types that the argument at `place` may have.
    pub(crate) fn types_of(self, place: usize) -> &'static [Type] {
        let parameters = self.parameters();
        parameters
            .get(place)
            .or(parameters.last())
            .map_or(&[Type::Any], |it| it)
    }
}

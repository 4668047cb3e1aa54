//! The functions of Go's `strings` and `path` that differ from Rust's.

/// Go maps one character to one, so `ß` stays as it is.
pub fn to_upper(text: &str) -> String {
    text.chars().map(upper).collect()
}

/// Go maps one character to one, whatever stands around it.
pub fn to_lower(text: &str) -> String {
    text.chars().map(lower).collect()
}

/// Whether two texts differ only in case.
pub fn equal_fold(a: &str, b: &str) -> bool {
    let fold = |character| match character {
        'İ' | 'ı' => character,
        _ => lower(upper(character)),
    };
    a.chars().map(fold).eq(b.chars().map(fold))
}

fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    match (upper.next(), upper.next()) {
        (Some(only), None) => only,
        _ => character,
    }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// As Go turns bytes into text for JSON: each byte that is no UTF-8 becomes one `\u{fffd}`.
pub fn from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// `path.Clean`: the shortest path that names the same file.
pub fn clean_path(path: &str) -> String {
    let is_rooted = path.starts_with('/');
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.pop_if(|last| *last != "..").is_some() || is_rooted => {}
            _ => segments.push(segment),
        }
    }
    match segments.join("/") {
        clean if is_rooted => format!("/{clean}"),
        clean if clean.is_empty() => ".".to_owned(),
        clean => clean,
    }
}

//! Kyverno's image library.

use admission_go::image::Reference;
use admission_value::Opaque;

overloads! { |meter|
    "image" | "parseImageReference" [String(text)] => {
        meter.allocate(text.len())?;
        Opaque::new("kyverno.image", Reference::parse(text)?)
    };
    "isImage" [String(text)] => Reference::parse(text).is_ok();
    ".registry" [it in Reference] => it.registry.clone();
    ".repository" [it in Reference] => it.repository.clone();
    ".tag" [it in Reference] => it.tag.clone();
    ".digest" [it in Reference] => it.digest.clone();
    ".identifier" [it in Reference] => format!("{}{}", it.tag, it.digest);
    ".containsDigest" [it in Reference] => !it.digest.is_empty();
}

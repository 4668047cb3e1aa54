//! Kubernetes' jsonpatch library.

overloads! { |meter|
    "jsonpatch.escapeKey" [String(key)] => key.replace('~', "~0").replace('/', "~1");
}

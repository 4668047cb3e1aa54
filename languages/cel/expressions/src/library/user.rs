//! Kyverno's user library.

overloads! { |meter|
    "parseServiceAccount" [String(user)] => {
        let account = user.strip_prefix("system:serviceaccount:");
        let (namespace, name) = account.and_then(|it| it.split_once(':')).unwrap_or_default();
        let members = [("Name", name), ("name", name), ("Namespace", namespace), ("namespace", namespace)];
        meter.allocate(2 * user.len())?;
        Value::object(members.map(|(key, text)| (key.into(), text.to_owned().into())))
    };
}

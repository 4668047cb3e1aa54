//! The `images` variable. It mirrors `images.rs`, and the `image.rs` of `admission-jmespath`.

use std::rc::Rc;

use admission_cel_tree::{Cases, Comparison, Expr};
use admission_jmespath::{DEFAULT_REGISTRY, LONGEST_PATH};
use admission_policy::images::CONTAINER_LISTS;

use super::items::Items;
use super::requests::RequestClass;
use super::value::{Failure, Form, Value, Values, ValuesExt};
use crate::images::pod_spec_path_of_kind;

const NAMES_A_REGISTRY: &str = "^(localhost|[^/]*[.:A-Z][^/]*)/";
const HOST: &str = r"([a-zA-Z0-9]+((-+|\.)[a-zA-Z0-9]+)*|\[[0-9a-fA-F:]+\])(:[0-9]+)?/";
const PATH: &str = r"[a-z0-9]+(([./]|__?|-+)[a-z0-9]+)*";
const TAG: &str = r":\w[\w.-]{0,127}";
const DIGEST: &str = "@sha(256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128})";

/// It is undefined for an object with no images, and an error if any image is not valid.
pub fn variable(class: &RequestClass, object: &Value) -> Values {
    let Some(kind) = class.kind else {
        return Value::untranslatable(
            "it reads the variable images, and may be given a kind from another API group: name the group",
        )
        .into();
    };
    let Some(path) = pod_spec_path_of_kind(&kind.name) else {
        return Value::NotFound.into();
    };
    let member = |parent: &Values, key: &str| parent.and_then(|it| it.member(key));
    let spec = (path.iter()).fold(Values::from(object.clone()), |it, key| member(&it, key));
    let lists = CONTAINER_LISTS.map(|list| {
        let containers = member(&spec, list).then(Value::as_list);
        let containers = Items::from(containers.map(|it| it.clone().unwrap_or(Items::NONE)));
        (list, containers)
    });
    let some_image = |test: &dyn Fn(&Image) -> Expr| {
        let is_so = |container: &Value| {
            let image = Image::of(container);
            image.is_given() & test(&image)
        };
        Expr::any(lists.iter().map(|(_, containers)| containers.any(is_so)))
    };
    let by_list = lists.iter().map(|(list, containers)| {
        let entries = containers.flat_map(&entry);
        let has_entries = entries.has_items();
        (
            *list,
            Cases::choose(has_entries, Value::Entries(entries.into()), Value::NotFound),
        )
    });
    let images = Cases::choose(
        some_image(&|_| true.into()),
        map_of(by_list),
        Value::NotFound,
    );
    Cases::choose(
        some_image(&|it| !it.is_valid()),
        Value::Failed(Failure::Variable),
        images,
    )
}

/// The container's name and the parts of its image, unless it has no image.
fn entry(container: &Value) -> Items<Value> {
    let image = Image::of(container);
    let entry = map_of([
        ("key", container.member("name")),
        ("value", image.parts().into()),
    ]);
    Cases::choose(image.is_given(), Items::One(entry), Items::NONE).into()
}

fn map_of<'k>(members: impl IntoIterator<Item = (&'k str, Values)>) -> Value {
    let members = members.into_iter().map(|(key, it)| (key.to_owned(), it));
    Value::Members(Rc::new(members.collect()))
}

struct Image {
    written: Expr,
    /// With the default registry before it, if it names none.
    qualified: Expr,
}

impl Image {
    fn of(container: &Value) -> Self {
        let written = match container {
            Value::Map(container, _) => container.member_or("image", ""),
            _ => Expr::untranslatable("it reads the images of what may be no container"),
        };
        let names_a_registry = written.call("matches", [NAMES_A_REGISTRY.into()]);
        let default = Expr::choose(names_a_registry, "", format!("{DEFAULT_REGISTRY}/"));
        Self {
            qualified: default + &written,
            written,
        }
    }

    fn is_given(&self) -> Expr {
        !self.written.call("trim", []).equals("")
    }

    fn is_valid(&self) -> Expr {
        let grammar = format!("^({HOST})?{PATH}({TAG})?({DIGEST})?$");
        let is_short = |text: &Expr| {
            text.apply("size")
                .compare(Comparison::LessOrEqual, LONGEST_PATH as i64)
        };
        self.qualified.call("matches", [grammar.into()])
            & (is_short(&self.written) | is_short(&self.path()).usually(true))
    }

    /// The registry and its slash. It is empty if the first segment is no host name, as `a_b.c` is not.
    fn host(&self) -> Expr {
        find(&self.qualified, &format!("^{HOST}"))
    }

    fn path(&self) -> Expr {
        let after_host = self
            .qualified
            .call("substring", [self.host().apply("size")]);
        find(&after_host, "^[^:@]*")
    }

    /// They mean something only if it is valid.
    fn parts(&self) -> Value {
        let without = |text: Expr, sign: &str| text.call("replace", [sign.into(), "".into()]);
        let last_segment = find(&self.written, "[^/]*$");
        let digest = without(find(&self.written, "@.*"), "@");
        let tag = without(find(&find(&last_segment, "^[^@]*"), ":.*"), ":");
        let has_digest = self.written.call("contains", ["@".into()]);
        let tag = Expr::choose(last_segment.call("contains", [":".into()]), tag, "latest");
        let repository = self.host() + self.path();
        let with_tag = repository.clone() + ":" + &tag;
        let reference = Expr::choose(&has_digest, repository + "@" + &digest, &with_tag);

        let text = |it: Expr| Values::from(Value::String(it, Form::Name));
        let unless_empty =
            |it: Expr| Cases::choose(it.equals(""), Value::NotFound, text(it.clone()));
        map_of([
            ("registry", unless_empty(without(self.host(), "/"))),
            ("path", text(self.path())),
            ("name", text(find(&last_segment, "^[^:@]*"))),
            ("tag", unless_empty(tag)),
            (
                "digest",
                Cases::choose(has_digest, text(digest), Value::NotFound),
            ),
            ("reference", text(reference)),
            ("referenceWithTag", text(with_tag)),
            (
                "jsonPointer",
                Value::untranslatable("it reads an image's jsonPointer").into(),
            ),
        ])
    }
}

fn find(text: &Expr, regex: &str) -> Expr {
    text.call("find", [regex.into()])
}

//! Values of a type that only one language has, such as CEL's URLs.

use std::any::Any;
use std::fmt::Debug;

/// A value that this crate can name and test for equality, and cannot look into.
#[derive(Debug)]
pub struct Opaque {
    pub(crate) type_name: &'static str,
    content: Box<dyn Content>,
}

trait Content: Any + Debug {
    fn equals(&self, other: &Opaque) -> bool;
}

impl<T: Any + Debug + PartialEq> Content for T {
    fn equals(&self, other: &Opaque) -> bool {
        other.content() == Some(self)
    }
}

impl Opaque {
    /// Wraps `content`. Messages call its type `type_name`.
    pub fn new(type_name: &'static str, content: impl Any + Debug + PartialEq) -> Self {
        let content = Box::new(content);
        Self { type_name, content }
    }

    pub(crate) fn content<T: Any>(&self) -> Option<&T> {
        (&*self.content as &dyn Any).downcast_ref()
    }

    pub(crate) fn equals(&self, other: &Self) -> bool {
        self.content.equals(other)
    }
}

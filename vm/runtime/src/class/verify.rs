//! Running the verifier on a loaded class.

use roya_classfile::ClassView;
use roya_verifier::{Failure, Hierarchy};

use super::ClassRef;
use crate::exceptions::{CLASS_FORMAT_ERROR, VERIFY_ERROR};
use crate::{Res, Thread, Thrown};

struct Loaded<'t> {
    t: &'t Thread,
    current: ClassRef,
    view: ClassView<'static>,
}

impl Hierarchy<'static> for Loaded<'_> {
    type Class = ClassRef;
    type Error = Thrown;

    fn current(&self) -> ClassRef {
        self.current
    }

    fn load(&mut self, name: &[u8]) -> Res<ClassRef> {
        self.current.loader.load(self.t, name)
    }

    fn view(&self, class: ClassRef) -> ClassView<'static> {
        if class == self.current { self.view } else { class.view.expect("the verifier loads no array class") }
    }

    fn superclass(&self, class: ClassRef) -> Option<ClassRef> {
        class.superclass
    }

    fn is_in_same_package(&self, class: ClassRef) -> bool {
        self.current.shares_package(class)
    }
}

pub(super) fn verify(t: &Thread, class: ClassRef) -> Res<()> {
    class.view.filter(|_| class.untrusted).map_or(Ok(()), |view| verify_view(t, class, view))
}

/// `view` is a class file of `class`.
pub(super) fn verify_view(t: &Thread, class: ClassRef, view: ClassView<'static>) -> Res<()> {
    roya_verifier::verify(&mut Loaded { t, current: class, view }).map_err(|failure| match failure {
        Failure::Verify(message) => t.throw(VERIFY_ERROR, message),
        Failure::Format(message) => t.throw(CLASS_FORMAT_ERROR, message),
        Failure::Load(thrown) => thrown,
    })
}

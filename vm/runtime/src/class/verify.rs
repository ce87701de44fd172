//! Running the verifier on a loaded class.

use roya_classfile::ClassView;
use roya_verifier::{Failure, Hierarchy};

use super::ClassRef;
use super::verified::{Observer, VerifiedClasses};
use crate::exceptions::{CLASS_FORMAT_ERROR, VERIFY_ERROR};
use crate::{Res, Thread, Thrown};

struct Loaded<'t, 'a> {
    t: &'t Thread,
    current: ClassRef,
    view: ClassView<'a>,
    observer: Option<&'t mut Observer>,
}

impl<'a> Hierarchy<'a> for Loaded<'_, 'a> {
    type Class = ClassRef;
    type Error = Thrown;

    fn current(&self) -> ClassRef {
        self.current
    }

    fn current_name(&self) -> &'a [u8] {
        self.current.name
    }

    fn load(&mut self, name: &[u8]) -> Res<ClassRef> {
        let class = self.current.loader.load(self.t, name)?;
        if let Some(observer) = &mut self.observer {
            observer.note_load(name, class);
        }
        Ok(class)
    }

    fn view(&self, class: ClassRef) -> ClassView<'a> {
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
    let Some(view) = class.view.filter(|_| class.untrusted) else { return Ok(()) };
    let Some(record) = VerifiedClasses::get() else { return verify_view(t, class, view) };
    if !record.replay(t, class)? {
        let mut observer = Observer::new(class);
        run(Loaded { t, current: class, view, observer: Some(&mut observer) })?;
        record.add(class, Some(observer.transcript));
    }
    Ok(())
}

/// `view` is a class file of `class`.
pub(super) fn verify_view(t: &Thread, class: ClassRef, view: ClassView) -> Res<()> {
    run(Loaded { t, current: class, view, observer: None })
}

fn run(mut hierarchy: Loaded) -> Res<()> {
    let t = hierarchy.t;
    roya_verifier::verify(&mut hierarchy).map_err(|failure| match failure {
        Failure::Verify(message) => t.throw(VERIFY_ERROR, message),
        Failure::Format(message) => t.throw(CLASS_FORMAT_ERROR, message),
        Failure::Load(thrown) => thrown,
    })
}

//! The calls within the JDK that the VM answers itself, in place of the method that they name.

use roya_abi::NativeEntry;
use roya_runtime::{Args, ClassRef, Local, MethodRef, Res, Thread, native, strings, vm};

pub(crate) fn find(caller: ClassRef, method: MethodRef) -> Option<NativeEntry> {
    // The class of this one would load libjimage, and the C++ library with it.
    if method.name() == b"getNativeMap" && method.holder().name == b"jdk/internal/jimage/NativeImageBuffer" {
        return Some(native(mapped_image));
    }
    roya_cache::substitute(caller, method)
}

/// A buffer over the run-time image at a path, if that is the VM's.
fn mapped_image(t: &Thread, args: Args) -> Res<Option<Local>> {
    let path = strings::to_rust(args.non_null(t, 0)?);
    let image = vm().boot_path.image_at(path.as_ref()).filter(|image| i32::try_from(image.len()).is_ok());
    image.map(|image| roya_jni::new_direct_buffer(t, image.as_ptr().cast_mut().cast(), image.len() as i64)).transpose()
}

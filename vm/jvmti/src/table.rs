//! The table of functions that a `jvmtiEnv` points at.

use std::sync::LazyLock;

use crate::call::{Error, functions};
use crate::{classes, environment, general, transformation};

pub type Table = [usize; 156];

functions! {
    fn not_available(_) {
        Err(Error::NotAvailable)
    }
}

/// The numbers are the specification's positions, which count from 1.
macro_rules! table {
    ($($position:literal => $function:path,)*) => {{
        let mut table: Table = [not_available as *const () as usize; _];
        $(table[$position - 1] = $function as *const () as usize;)*
        table
    }};
}

pub fn get() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| {
        table! {
            2 => environment::set_event_notification_mode,
            40 => classes::named_module,
            45 => transformation::is_modifiable_class,
            46 => general::allocate,
            47 => general::deallocate,
            48 => classes::class_signature,
            55 => classes::is_interface,
            56 => classes::is_array,
            57 => classes::class_loader,
            58 => general::object_hash,
            64 => classes::method_name,
            65 => classes::method_class,
            66 => classes::method_modifiers,
            78 => classes::loaded_classes,
            79 => classes::loader_classes,
            87 => transformation::redefine,
            88 => general::version,
            89 => environment::capabilities,
            102 => environment::thread_storage,
            103 => environment::set_thread_storage,
            108 => general::force_collection,
            122 => environment::set_event_callbacks,
            127 => environment::dispose,
            133 => general::phase,
            140 => environment::potential_capabilities,
            142 => environment::add_capabilities,
            143 => environment::relinquish_capabilities,
            144 => general::available_processors,
            147 => environment::local_storage,
            148 => environment::set_local_storage,
            149 => general::add_to_boot_search,
            151 => general::add_to_system_search,
            152 => transformation::retransform,
            154 => general::object_size,
        }
    });
    &TABLE
}

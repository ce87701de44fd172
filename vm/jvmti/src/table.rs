//! The table of functions that a `jvmtiEnv` points at.

use std::sync::LazyLock;

use crate::call::{Error, functions};
use crate::{
    capabilities, classes, environment, error_names, execution, general, methods, raw_monitors, stacks, tags, threads,
    transformation,
};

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
            3 => classes::modules,
            4 => threads::all,
            5 => threads::suspend_one,
            6 => threads::resume_one,
            9 => threads::info,
            12 => threads::run_agent_thread,
            13 => threads::top_groups,
            14 => threads::group_info,
            15 => threads::group_children,
            16 => stacks::frame_count,
            17 => threads::state,
            18 => threads::current,
            19 => stacks::frame_location,
            20 => execution::notify_frame_pop,
            21 => stacks::local_object,
            22 => stacks::local_int,
            23 => stacks::local_long,
            24 => stacks::local_float,
            25 => stacks::local_double,
            26 => stacks::set_local_object,
            27 => stacks::set_local_int,
            28 => stacks::set_local_long,
            29 => stacks::set_local_float,
            30 => stacks::set_local_double,
            31 => raw_monitors::create,
            32 => raw_monitors::destroy,
            33 => raw_monitors::enter,
            34 => raw_monitors::exit,
            35 => raw_monitors::wait,
            36 => raw_monitors::notify,
            37 => raw_monitors::notify_all,
            38 => execution::set_breakpoint,
            39 => execution::clear_breakpoint,
            40 => classes::named_module,
            45 => transformation::is_modifiable_class,
            46 => general::allocate,
            47 => general::deallocate,
            48 => classes::class_signature,
            49 => classes::status,
            50 => classes::source_file,
            51 => classes::modifiers,
            52 => classes::methods,
            53 => classes::fields,
            54 => classes::interfaces,
            55 => classes::is_interface,
            56 => classes::is_array,
            57 => classes::class_loader,
            58 => general::object_hash,
            60 => methods::field_name,
            61 => methods::field_class,
            62 => methods::field_modifiers,
            63 => methods::is_synthetic_field,
            64 => methods::name,
            65 => methods::class,
            66 => methods::modifiers,
            67 => execution::clear_frame_pops,
            68 => methods::max_locals,
            69 => methods::argument_slots,
            70 => methods::lines,
            71 => methods::location,
            72 => methods::variables,
            75 => methods::bytecodes,
            76 => methods::is_native,
            77 => methods::is_synthetic_method,
            78 => classes::loaded_classes,
            79 => classes::loader_classes,
            87 => transformation::redefine,
            88 => general::version,
            89 => capabilities::get,
            90 => classes::debug_extension,
            91 => methods::is_obsolete,
            92 => threads::suspend_list,
            93 => threads::resume_list,
            102 => environment::thread_storage,
            103 => environment::set_thread_storage,
            104 => stacks::stack_trace,
            106 => tags::get,
            107 => tags::set,
            108 => general::force_collection,
            118 => threads::suspend_all_virtual,
            119 => threads::resume_all_virtual,
            122 => environment::set_event_callbacks,
            127 => environment::dispose,
            128 => error_names::get,
            131 => general::system_property,
            133 => general::phase,
            139 => general::time,
            140 => capabilities::potential,
            142 => capabilities::add,
            143 => capabilities::relinquish,
            144 => general::available_processors,
            145 => classes::version,
            147 => environment::local_storage,
            148 => environment::set_local_storage,
            149 => general::add_to_boot_search,
            151 => general::add_to_system_search,
            152 => transformation::retransform,
            154 => general::object_size,
            155 => stacks::local_instance,
        }
    });
    &TABLE
}

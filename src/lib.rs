//! `libjvm.so`: the VM behind the JDK's own launchers, or inside a C program.

// Linking the crate is what exports its `JNI_*` and `JVM_*` functions.
extern crate roya_launcher as _;

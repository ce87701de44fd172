//! Makes both the library and the executable pass for `libjvm.so`, which the JDK's libraries link against.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // It keys the start-up cache.
    println!("cargo::rustc-link-arg=-Wl,--build-id=sha1");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libjvm.so");
    // glibc matches a needed library against the soname of the program too.
    println!("cargo::rustc-link-arg-bin=roya=-Wl,-soname,libjvm.so");
    for pattern in ["JVM_*", "JNI_*", "jio_*"] {
        println!("cargo::rustc-link-arg-bin=roya=-Wl,--export-dynamic-symbol={pattern}");
    }
}

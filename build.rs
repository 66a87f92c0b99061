fn main() {
    // Import slots and thread destructors point into the library, so it must never be unloaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpinvtx.so");
    println!("cargo::rerun-if-changed=build.rs");
}

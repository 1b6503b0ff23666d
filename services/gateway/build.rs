//! The dashboard is built into the binary, so a new file of it must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=dashboard");
}

//! The examples are built into the planner, so a new one must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=../../examples");
}

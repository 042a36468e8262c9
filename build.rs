fn main() {
    // The migrations are embedded, and a new file there does not by itself cause a rebuild.
    println!("cargo:rerun-if-changed=migrations");
}

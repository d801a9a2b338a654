fn main() {
    // sqlx embeds the migrations, and would not notice a new one.
    println!("cargo::rerun-if-changed=migrations");
}

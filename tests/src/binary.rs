use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The `skillpkg` binary: the one that `SKILLPKG_TEST_BINARY` names, or else this checkout's, built in
/// the profile of the running test.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("SKILLPKG_TEST_BINARY").map_or_else(build, PathBuf::from)
    });
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // `--workspace` keeps the features, and so the compiled dependencies, of `cargo test --workspace`.
    cargo.args([
        "build",
        "--workspace",
        "--bin",
        "skillpkg",
        "--message-format=json-render-diagnostics",
    ]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch the variables that Cargo sets for a test, and would run again.
    let is_for_test = |name: &str| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
    };
    for (name, _) in std::env::vars().filter(|(name, _)| is_for_test(name)) {
        cargo.env_remove(name);
    }
    let output = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .expect("cargo runs");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut executables = messages
        .flatten()
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    executables.next().expect("cargo names the binary")
}

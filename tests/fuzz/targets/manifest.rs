#![no_main]

use skillpkg_formats::{package::Manifest, project::ManifestEditor};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok((manifest, mut editor)) = ManifestEditor::open(bytes) {
        for (id, dependency) in &manifest.dependencies {
            editor.set("dependencies", id.as_str(), dependency);
        }
        editor.set("registries", "default", "https://example.org");
        if let Some(text) = editor.changed_text() {
            assert!(Manifest::parse(&text).unwrap().dependencies == manifest.dependencies);
        }
    }
});

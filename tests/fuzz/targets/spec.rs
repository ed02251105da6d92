#![no_main]

use skillpkg_formats::project::Spec;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Spec::parse(text, "github.com");
});

#![no_main]

use skillpkg_formats::spec::Spec;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = Spec::parse(text, "github.com");
});

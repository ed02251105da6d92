#![no_main]

use skillpkg_formats::Range;
use skillpkg_formats::version::parse_lenient;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (range, version) = text.split_once('\n').unwrap_or((text, "1.2.3"));
    if let (Ok(range), Ok(version)) = (range.parse::<Range>(), parse_lenient(version)) {
        let again: Range = range.to_string().parse().unwrap();
        assert_eq!(range.matches(&version), again.matches(&version));
        assert!(Range::compatible_with(&version).matches(&version));
    }
});

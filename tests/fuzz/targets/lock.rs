#![no_main]

use skillpkg_formats::project::Lock;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(lock) = Lock::parse(bytes) {
        assert!(Lock::parse(lock.to_text().as_bytes()).unwrap() == lock);
    }
});

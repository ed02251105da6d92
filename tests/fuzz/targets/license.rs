#![no_main]

use skillpkg_formats::LicenseId;
use skillpkg_keys::{LicenseCode, Member, Recipient, Role};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(code) = text.parse::<LicenseCode>() {
        assert_eq!(
            code.reveal().parse::<LicenseCode>().unwrap().reveal(),
            code.reveal()
        );
    }
    let _ = (text.parse::<LicenseId>(), text.parse::<Recipient>());
    let _ = Member::from_line(text, Role::Publish);
});

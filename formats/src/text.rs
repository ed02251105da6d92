//! Turns the bytes of a text file into text.

use crate::{Error, Result};

/// Reads UTF-8, without its byte order mark. `file` names the file in the error.
pub fn decode<'a>(bytes: &'a [u8], file: &str) -> Result<&'a str> {
    let found = match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => return Ok(text.trim_start_matches('\u{feff}')),
        Ok(_) => "is binary or UTF-16".to_owned(),
        Err(_) if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => "is UTF-16".to_owned(),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|b| *b == b'\n').count();
            format!("has an invalid byte on line {line}")
        }
    };
    Err(Error::new(
        "not_utf8",
        format!("`{file}` is not UTF-8 text: it {found}"),
        "Save the file with the UTF-8 encoding.",
    ))
}

/// Parses TOML, naming the file and line of a mistake.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, file: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let marker = |line: &str| ["<<<<<<<", ">>>>>>>"].iter().any(|m| line.starts_with(m));
        if let Some(index) = text.lines().position(marker) {
            return Error::new(
                "merge_conflict",
                format!("`{file}` has merge-conflict markers on line {}", index + 1),
                "Resolve the conflict by keeping either side, then run `skillpkg install`.",
            );
        }
        // The line itself is not quoted: it may hold a URL with a password.
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().split('\n').count();
        Error::new(
            "invalid_toml",
            format!("`{file}` is not valid on line {line}: {}", error.message()),
            format!("Correct that line of `{file}`."),
        )
    })
}

/// Roughly what text costs in a model's context: four ASCII characters, or one other, to a token.
pub fn estimated_tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + (text.chars().count() - ascii)
}

/// "1 skill", "2 skills".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

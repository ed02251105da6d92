//! Turns the bytes of a text file into text.

use std::fmt::Display;

use crate::{Reason, Result};

/// Reads UTF-8, without its byte order mark. `file` names the file in the error.
pub fn decode<'a>(bytes: &'a [u8], file: &str) -> Result<&'a str> {
    let (found, line) = match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => return Ok(text.trim_start_matches('\u{feff}')),
        Ok(_) => ("is binary or UTF-16".to_owned(), None),
        Err(_) if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
            ("is UTF-16".to_owned(), None)
        }
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|b| *b == b'\n').count();
            (format!("has an invalid byte on line {line}"), Some(line))
        }
    };
    let message = format!("`{file}` is not UTF-8 text: it {found}");
    Err(Reason::NotUtf8
        .error(message, "Save the file with the UTF-8 encoding.")
        .at(file, line))
}

/// Parses TOML, naming the file and line of a mistake.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, file: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let marker = |line: &str| ["<<<<<<<", ">>>>>>>"].iter().any(|m| line.starts_with(m));
        if let Some(index) = text.lines().position(marker) {
            return Reason::MergeConflict
                .error(
                    format!("`{file}` has merge-conflict markers on line {}", index + 1),
                    "Resolve the conflict by keeping either side, then run `skillpkg install`.",
                )
                .at(file, Some(index + 1));
        }
        // The line itself is not quoted: it may hold a URL with a password.
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().split('\n').count();
        Reason::InvalidToml
            .error(
                format!("`{file}` is not valid on line {line}: {}", error.message()),
                format!("Correct that line of `{file}`."),
            )
            .at(file, Some(line))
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

/// The choice that displays as `text`. `what` names their kind in the error.
pub fn one_of<T: Copy + Display>(choices: &[T], text: &str, what: &str) -> Result<T> {
    let words = Vec::from_iter(choices.iter().map(T::to_string));
    let position = words
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text));
    position.map(|position| choices[position]).ok_or_else(|| {
        let suggestion = format!("Use one of: {}.", words.join(", "));
        Reason::Usage.error(format!("`{text}` is not a {what}"), suggestion)
    })
}

pub(crate) fn abridge(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

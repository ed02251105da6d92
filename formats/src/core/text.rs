//! Turns the bytes of a text file into text.

use std::fmt::Display;

use crate::{Error, Reason, Result};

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
                    "Run `skillpkg install`, which keeps the entries of both sides.",
                )
                .at(file, Some(index + 1));
        }
        // The line itself is not quoted: it may hold a URL with a password.
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.unwrap_or_default().split('\n').count();
        let message = format!("`{file}` is not valid on line {line}: {}", error.message());
        let error = Reason::InvalidToml.error(message, format!("Correct that line of `{file}`."));
        name_odd_space(
            error.at(file, Some(line)),
            text.lines().nth(line - 1).unwrap_or_default(),
        )
    })
}

/// Says so if `line`, which did not parse, has a space that only looks like one. Pasting from a web page leaves them.
pub(crate) fn name_odd_space(mut error: Error, line: &str) -> Error {
    let is_odd =
        |c: &char| (c.is_whitespace() && !c.is_ascii()) || matches!(c, '\u{200b}' | '\u{feff}');
    if let Some(odd) = line.chars().find(is_odd) {
        let kind = if odd == '\u{a0}' {
            "a no-break"
        } else {
            "an unusual"
        };
        error.message += &format!("; it has {kind} space (U+{:04X})", u32::from(odd));
        error.suggestion = "Replace it with an ordinary space.".to_owned();
    }
    error
}

/// "Did you mean `pdf`? ", or nothing if no name is near what was typed.
pub fn did_you_mean<'n>(typed: &str, names: impl IntoIterator<Item = &'n str>) -> String {
    let typed = typed.to_lowercase();
    let distance = |name: &'n str| {
        (
            strsim::osa_distance(&typed, name.rsplit('/').next().unwrap_or(name)),
            name,
        )
    };
    let is_near = |(distance, name): &(usize, &str)| {
        *distance <= typed.len().div_ceil(4) || (typed.len() > 2 && name.contains(&typed))
    };
    let nearest = names.into_iter().map(distance).filter(is_near).min();
    nearest.map_or(String::new(), |(_, name)| {
        format!("Did you mean `{name}`? ")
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

/// One word of a command that the user may paste into a shell.
pub fn quoted(word: &str) -> String {
    match word
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./:@#+".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

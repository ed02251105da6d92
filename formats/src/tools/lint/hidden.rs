//! Characters that a model reads and a reviewer does not see.

use memchr::memchr3_iter;

use super::Rule;
use super::finding::Document;
use crate::lines;

const BLACK_FLAG: char = '\u{1f3f4}';
const CANCEL_TAG: char = '\u{e007f}';

fn is_bidi(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_tag(c: char) -> bool {
    matches!(c, '\u{e0000}'..=CANCEL_TAG)
}

/// Harmless alone, as in emoji and Persian, but a run of them can carry data.
fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{e0100}'..='\u{e01ef}')
}

pub fn spell_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match (c.is_control() && c != '\t') || is_bidi(c) || is_tag(c) || is_zero_width(c) {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

pub fn check(document: &mut Document) {
    let text = document.text;
    let mut resume = 0;
    // ESC, and the bytes that begin each of the others in UTF-8.
    for at in memchr3_iter(0x1b, 0xe2, 0xf3, text.as_bytes()) {
        if at < resume {
            continue;
        }
        let rest = &text[at..];
        let run_of =
            |is_part: fn(char) -> bool| &rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len())];
        let message = match rest.chars().next() {
            Some('\u{1b}') if rest[1..].starts_with(['[', ']', 'P', 'c']) => {
                "an escape sequence can hide or rewrite text in a terminal".to_owned()
            }
            Some(c) if is_bidi(c) => format!("U+{:04X} reorders the text on screen", u32::from(c)),
            Some(c) if is_tag(c) => {
                let run = run_of(is_tag);
                resume = at + run.len();
                let spelled = String::from_iter(run.chars().map(|tag| char::from(tag as u8)));
                // The flags of England, Scotland and Wales.
                let is_flag = text[..at].ends_with(BLACK_FLAG) && run.ends_with(CANCEL_TAG);
                if is_flag && spelled.len() <= 6 {
                    continue;
                }
                format!("invisible tag characters spell \"{spelled}\"")
            }
            _ => match run_of(is_zero_width).chars().count() {
                0..4 => continue,
                count => format!("{count} zero-width characters in a row can carry hidden data"),
            },
        };
        document.report(Rule::HiddenCharacter, at, message);
        resume = resume.max(lines::around(text, at).end);
        if document.has_enough(Rule::HiddenCharacter) {
            return;
        }
    }
}

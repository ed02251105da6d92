//! Merges the two sides of a manifest or lock that git left with conflict markers, entry by entry.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};
use toml::{Table, Value};
use toml_edit::{DocumentMut, Item};

use crate::package::Dependency;
use crate::{Reason, Result, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Ours,
    Theirs,
}

one_of_words!(Side, "side of a merge");

/// An entry that both sides changed, each in its own way. `None` is a side that removed it.
pub struct Clash<'a> {
    pub table: &'a str,
    pub key: &'a str,
    pub ours: Option<&'a Value>,
    pub theirs: Option<&'a Value>,
}

pub fn has_markers(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("<<<<<<<"))
}

/// `base` is the file before the branches parted. Without it, an entry that only one side has is kept.
pub fn merge(
    text: &str,
    base: Option<&str>,
    file: &str,
    mut choose: impl FnMut(Clash) -> Result<Side>,
) -> Result<String> {
    let [ours_text, theirs_text] = sides(text, file)?;
    let parse = |text: &str| {
        text::parse_toml::<Table>(text, file)
            .map_err(|error| error.about("one side of the conflict"))
    };
    let (ours, theirs) = (parse(&ours_text)?, parse(&theirs_text)?);
    let base = base.and_then(|text| parse(text).ok()).unwrap_or_default();
    let [mut merged, other] = [ours_text, theirs_text]
        .map(|text| text.parse::<DocumentMut>().expect("it was just parsed"));
    for table in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
        let [was, ours, theirs] = [&base, &ours, &theirs].map(|side| side.get(table));
        // The lock's version is all that stands outside a table.
        if ours.or(theirs).is_some_and(|value| !value.is_table()) {
            if theirs.and_then(Value::as_integer) > ours.and_then(Value::as_integer) {
                merged[table] = other[table].clone();
            }
            continue;
        }
        let keys = [ours, theirs]
            .into_iter()
            .flatten()
            .filter_map(Value::as_table);
        for key in BTreeSet::from_iter(keys.flat_map(Table::keys)) {
            let [was, ours, theirs] = [was, ours, theirs].map(|side| side?.get(key));
            if ours == theirs || was == theirs {
                continue;
            }
            if let (Some(Value::Array(own)), Some(Value::Array(more)), "install") =
                (ours, theirs, &**table)
            {
                let items = merge_lists(was, own, more);
                merged[table][key] = toml_edit::value(toml_edit::Array::from_iter(
                    items.iter().filter_map(Value::as_str),
                ));
            } else if table == "dependencies"
                && was != ours
                && let Some(mut entry) = merge_entries(was, ours, theirs)
            {
                let old = merged[table][key]
                    .as_value()
                    .map(|value| value.decor().clone());
                *entry.decor_mut() = old.unwrap_or_default();
                merged[table][key] = Item::Value(entry);
            } else if was == ours
                || choose(Clash {
                    table,
                    key,
                    ours,
                    theirs,
                })? == Side::Theirs
            {
                take(&mut merged, &other, table, key);
            }
        }
    }
    Ok(merged.to_string())
}

fn merge_lists(was: Option<&Value>, ours: &[Value], theirs: &[Value]) -> Vec<Value> {
    let was_there = |item: &Value| {
        was.and_then(Value::as_array)
            .is_some_and(|all| all.contains(item))
    };
    let kept = ours
        .iter()
        .filter(|item| theirs.contains(item) || !was_there(item));
    let added = theirs
        .iter()
        .filter(|item| !ours.contains(item) && !was_there(item));
    kept.chain(added).cloned().collect()
}

/// One entry that both sides changed, if they changed different keys of it, or only its lists.
fn merge_entries(
    was: Option<&Value>,
    ours: Option<&Value>,
    theirs: Option<&Value>,
) -> Option<toml_edit::Value> {
    let as_table = |entry: &Value| match entry {
        Value::Table(table) => table.clone(),
        range => Table::from_iter([("version".to_owned(), range.clone())]),
    };
    let (ours, theirs) = (as_table(ours?), as_table(theirs?));
    // Two new entries have no original, and agree on a key only if both have it.
    let was = was.map(as_table);
    let mut merged = Table::new();
    for key in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
        let (old, ours, theirs) = (
            was.as_ref().map(|was| was.get(key)),
            ours.get(key),
            theirs.get(key),
        );
        let value = match (ours, theirs) {
            _ if ours == theirs || old == Some(theirs) => ours.cloned(),
            _ if old == Some(ours) => theirs.cloned(),
            (Some(Value::Array(own)), Some(Value::Array(more))) => {
                // With no agent left, it would go to all of them.
                let items = merge_lists(old.flatten(), own, more);
                Some(
                    (key == "exclude" || !items.is_empty())
                        .then_some(items)?
                        .into(),
                )
            }
            _ if key == "exclude" && was.is_none() => ours.or(theirs).cloned(),
            _ => return None,
        };
        merged.extend(value.map(|value| (key.clone(), value)));
    }
    let entry = Dependency::deserialize(merged).ok()?;
    entry.serialize(toml_edit::ser::ValueSerializer::new()).ok()
}

/// Gives `merged` the entry that `other` has, with its comments, or removes it if `other` has none.
fn take(merged: &mut DocumentMut, other: &DocumentMut, table: &str, key: &str) {
    let mut new = toml_edit::Table::new();
    if let Some(theirs) = other.get(table).and_then(Item::as_table) {
        *new.decor_mut() = theirs.decor().clone();
    }
    let entries = merged.entry(table).or_insert(Item::Table(new));
    let Some(entries) = entries.as_table_like_mut() else {
        return;
    };
    let keys = Vec::from_iter(entries.iter().map(|(key, _)| key));
    let was_sorted = keys.is_sorted();
    match other
        .get(table)
        .and_then(|table| table.as_table_like()?.get_key_value(key))
    {
        Some((key, item)) => *entries.entry_format(key).or_insert(Item::None) = item.clone(),
        None => drop(entries.remove(key)),
    }
    if was_sorted {
        entries.sort_values();
    }
}

/// The file as each side has it, with all that git merged by itself.
fn sides(text: &str, file: &str) -> Result<[String; 2]> {
    const MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];
    let (mut sides, mut last) = ([String::new(), String::new()], 3);
    let broken = || {
        let message = format!("`{file}` has merge-conflict markers that do not pair up");
        Reason::MergeConflict.error(
            message,
            format!(
                "Bring them back with `git checkout --merge {file}`, then run `skillpkg install`."
            ),
        )
    };
    for line in text.split_inclusive('\n') {
        match (
            last,
            MARKERS.iter().position(|marker| line.starts_with(marker)),
        ) {
            (3, Some(next @ 0))
            | (0, Some(next @ 1))
            | (0 | 1, Some(next @ 2))
            | (2, Some(next @ 3)) => last = next,
            (_, Some(_)) => return Err(broken()),
            (0, None) => sides[0] += line,
            (2, None) => sides[1] += line,
            (3, None) => sides.iter_mut().for_each(|side| *side += line),
            _ => {}
        }
    }
    if last == 3 { Ok(sides) } else { Err(broken()) }
}

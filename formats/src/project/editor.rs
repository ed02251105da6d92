//! Changes a manifest, keeping its comments, order, line ends and byte order mark.

use std::collections::BTreeMap;

use serde::Serialize;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item, TableLike};

use crate::package::Manifest;
use crate::package::manifest::FILE;
use crate::{Result, text};

#[derive(Clone)]
pub struct ManifestEditor {
    original: String,
    /// Parsed at the first change, since most commands make none.
    document: Option<DocumentMut>,
}

impl ManifestEditor {
    pub fn open(bytes: &[u8]) -> Result<(Manifest, Self)> {
        let manifest = Manifest::parse(text::decode(bytes, FILE)?)?;
        Ok((manifest, Self::of_valid_toml(bytes)))
    }

    /// For another file that has been parsed already, such as the user's config.
    pub fn of_valid_toml(bytes: &[u8]) -> Self {
        let original = String::from_utf8_lossy(bytes).into_owned();
        Self {
            original,
            document: None,
        }
    }

    /// Sets `key` of the top-level `table`, which is created if need be.
    pub fn set(&mut self, table: &str, key: &str, value: impl Serialize) {
        let mut order = Vec::from_iter(self.table(table).iter().map(|(key, _)| key.to_owned()));
        Self::set_in(self.table(table), key, value);
        // Two branches that add at the end conflict, and those that add in sorted order seldom do.
        let place = order
            .iter()
            .rposition(|other| *other.to_lowercase() < *key)
            .map_or(0, |last| last + 1);
        if let Some(entries) = self.document()[table].as_table_mut()
            && table == "dependencies"
            && entries.len() > order.len()
            && place < order.len()
        {
            order.insert(place, key.to_owned());
            let order = BTreeMap::from_iter(order.into_iter().zip(0..));
            entries.sort_values_by(|a, _, b, _| order.get(a.get()).cmp(&order.get(b.get())));
        }
    }

    /// Sets a key that is in no table.
    pub fn set_at_top(&mut self, key: &str, value: impl Serialize) {
        Self::set_in(self.document().as_table_mut(), key, value);
    }

    fn set_in(table: &mut dyn TableLike, key: &str, value: impl Serialize) {
        let mut value = value
            .serialize(ValueSerializer::new())
            .expect("manifest values are TOML");
        let key = written_key(table, key);
        match table.get_mut(&key) {
            Some(item) => {
                if let Some(old) = item.as_value() {
                    *value.decor_mut() = old.decor().clone();
                }
                *item = Item::Value(value);
            }
            None => drop(table.insert(&key, Item::Value(value))),
        }
    }

    pub fn remove(&mut self, table: &str, key: &str) {
        let table = self.table(table);
        table.remove(&written_key(table, key));
    }

    /// The new text, if it differs from the old.
    pub fn changed_text(&self) -> Option<String> {
        let mut text = self.document.as_ref()?.to_string();
        if self.original.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.original.starts_with('\u{feff}') {
            text.insert(0, '\u{feff}');
        }
        (text != self.original).then_some(text)
    }

    fn document(&mut self) -> &mut DocumentMut {
        self.document.get_or_insert_with(|| {
            let text = self.original.trim_start_matches('\u{feff}');
            text.parse().expect("the text was parsed before")
        })
    }

    fn table(&mut self, name: &str) -> &mut dyn TableLike {
        let document = self.document();
        if !document.contains_key(name) {
            // A comment at the end of the file stays above the new table.
            let above = document.trailing().as_str().unwrap_or_default().to_owned();
            let mut table = toml_edit::Table::new();
            if !above.trim().is_empty() {
                table.decor_mut().set_prefix(above + "\n");
                document.set_trailing("");
            }
            document.insert(name, Item::Table(table));
        }
        document[name]
            .as_table_like_mut()
            .expect("its tables were checked before")
    }
}

/// `key` in the letter case that the table already has it in.
fn written_key(table: &dyn TableLike, key: &str) -> String {
    let mut keys = table.iter().map(|(written, _)| written);
    keys.find(|written| written.eq_ignore_ascii_case(key))
        .unwrap_or(key)
        .to_owned()
}

//! Takes typed values out of a card's YAML, naming the line of each mistake.

use std::fmt::Display;

use crate::yaml::{Node, Value};
use crate::{Error, Reason, Result};

pub struct Reader<'a> {
    pub file: &'a str,
    /// Each with its line.
    pub unknown_keys: Vec<(String, usize)>,
}

impl Reader<'_> {
    pub fn fault(&self, node: &Node, fault: impl Display, remedy: impl Into<String>) -> Error {
        let (file, line) = (self.file, node.line.max(1));
        let error = Reason::InvalidCard.error(format!("`{file}`, line {line}: {fault}"), remedy);
        error.at(file, Some(line))
    }

    pub fn expect_map(&mut self, node: &Node, what: &str, keys: &[&str]) -> Result<()> {
        if !matches!(node.value, Value::Map(_)) {
            let remedy = format!("Its keys are: {}.", keys.join(", "));
            return Err(self.fault(node, format!("{what} must be a map"), remedy));
        }
        for (key, _) in node.entries() {
            let name = key.text().unwrap_or_default();
            if !keys.contains(&name) {
                self.unknown_keys.push((name.to_owned(), key.line));
            }
        }
        Ok(())
    }

    /// For the maps where a key that is passed over would change what runs, or what a test proves.
    pub fn expect_only(&mut self, node: &Node, what: &str, keys: &[&str]) -> Result<()> {
        let known = self.unknown_keys.len();
        self.expect_map(node, what, keys)?;
        self.unknown_keys.get(known).map_or(Ok(()), |(key, _)| {
            let keys = keys.join(", ");
            let remedy =
                format!("Its keys are: {keys}. If the card is for a newer skillpkg, upgrade.");
            Err(self.fault(node, format!("{what} has the unknown key `{key}`"), remedy))
        })
    }

    pub fn scalar<'n>(&self, node: &'n Node, key: &str) -> Result<&'n str> {
        let fault = || self.fault(node, format!("`{key}` must be text"), "Put it in quotes.");
        node.text().ok_or_else(fault)
    }

    pub fn text(&self, map: &Node, key: &str) -> Result<Option<String>> {
        let text = present(map, key).map(|node| self.scalar(node, key));
        let text = text.transpose()?.map(str::trim);
        Ok(text.filter(|text| !text.is_empty()).map(str::to_owned))
    }

    pub fn required_text(&self, map: &Node, key: &str) -> Result<String> {
        self.text(map, key)?
            .ok_or_else(|| self.fault(map, format!("`{key}` is missing"), format!("Add `{key}:`.")))
    }

    pub fn list<'n>(&self, map: &'n Node, key: &str) -> Result<&'n [Node]> {
        match present(map, key) {
            Some(node) if !matches!(node.value, Value::List(_)) => {
                let fault = format!("`{key}` must be a list");
                Err(self.fault(node, fault, "Start each item with `- `."))
            }
            node => Ok(node.map_or(&[], Node::items)),
        }
    }

    /// A list of texts, or one text that stands for such a list.
    pub fn words(&self, map: &Node, key: &str) -> Result<Option<Vec<String>>> {
        let read = |node: &Node| {
            let items = match &node.value {
                Value::List(items) => items,
                _ => std::slice::from_ref(node),
            };
            let word = |item| Ok(self.scalar(item, key)?.trim().to_owned());
            items.iter().map(word).collect()
        };
        present(map, key).map(read).transpose()
    }

    pub fn entries<'n>(&self, map: &'n Node, key: &str) -> Result<&'n [(Node, Node)]> {
        match present(map, key) {
            Some(node) if !matches!(node.value, Value::Map(_)) => {
                let fault = format!("`{key}` must be a map");
                Err(self.fault(node, fault, "Write it as `{name: value}`."))
            }
            node => Ok(node.map_or(&[], Node::entries)),
        }
    }
}

/// The value under `key`, unless it is null.
pub fn present<'n>(map: &'n Node, key: &str) -> Option<&'n Node> {
    map.get(key).filter(|node| node.value != Value::Null)
}

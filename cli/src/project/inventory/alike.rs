//! Finds skills whose descriptions an agent may confuse, since it chooses a skill by nothing else.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Inventory;

/// The share of their words that two descriptions must have in common.
const LEAST_SHARED: f32 = 0.8;
const FILLER: [&str; 14] = [
    "and", "any", "are", "asks", "for", "from", "skill", "that", "the", "this", "use", "user",
    "when", "with",
];

impl Inventory<'_> {
    /// Groups of names. The skills of a group are in one folder, so one agent sees them all.
    pub fn alike(&self) -> BTreeSet<Vec<String>> {
        let groups = self.roots.values().flat_map(|skills| {
            let loaded = skills.iter().filter_map(|skill| skill.loaded.as_ref().ok());
            groups(&BTreeMap::from_iter(
                loaded.map(|it| (&*it.name, it.description.to_lowercase())),
            ))
        });
        groups.collect()
    }
}

fn groups(descriptions: &BTreeMap<&str, String>) -> Vec<Vec<String>> {
    // Each group, with the number of words that its first description has.
    let mut groups: Vec<(usize, Vec<String>)> = Vec::new();
    let mut having: HashMap<&str, Vec<usize>> = HashMap::new();
    for (name, description) in descriptions {
        let words = description.split(|c: char| !c.is_alphanumeric());
        let words =
            BTreeSet::from_iter(words.filter(|word| word.len() > 1 && !FILLER.contains(word)));
        let mut shared = vec![0; groups.len()];
        (words.iter().filter_map(|word| having.get(word)).flatten())
            .for_each(|group| shared[*group] += 1);
        let is_alike = |(shared, (size, _)): (&usize, &(usize, _))| {
            *shared as f32 >= LEAST_SHARED * (size + words.len() - shared).max(1) as f32
        };
        match shared.iter().zip(&groups).position(is_alike) {
            Some(group) => groups[group].1.push(name.to_string()),
            None => {
                words
                    .iter()
                    .for_each(|word| having.entry(word).or_default().push(groups.len()));
                groups.push((words.len(), vec![name.to_string()]));
            }
        }
    }
    groups
        .into_iter()
        .map(|(_, names)| names)
        .filter(|names| names.len() > 1)
        .collect()
}

use std::path::PathBuf;

use super::{Agent, SHARED_FOLDER, Scope};

/// Adds to `chosen` the fewest folders by which each agent reads one.
pub fn cover(agents: &[&Agent], scope: Scope, chosen: &mut Vec<PathBuf>) {
    let mut unserved: Vec<Vec<PathBuf>> = agents
        .iter()
        .map(|agent| agent.folders(scope))
        .filter(|folders| !folders.is_empty())
        .collect();
    loop {
        unserved.retain(|folders| !folders.iter().any(|folder| chosen.contains(folder)));
        // The agent with the least choice goes first: its folder may serve others too.
        let Some(options) = unserved.iter().min_by_key(|folders| folders.len()) else {
            return;
        };
        let merit = |folder: &&PathBuf| {
            let readers = unserved
                .iter()
                .filter(|folders| folders.contains(folder))
                .count();
            let owners = unserved
                .iter()
                .filter(|folders| folders[0] == **folder)
                .count();
            (readers, owners, folder.ends_with(SHARED_FOLDER))
        };
        chosen.extend(options.iter().max_by_key(merit).cloned());
    }
}

//! Where an agent meets two skills of one name.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{Inventory, Present};
use crate::base::real_path;
use crate::project::agents::Precedence;
use crate::project::{Project, Scope};

#[derive(Serialize)]
pub struct Shadow {
    name: String,
    agents: Vec<&'static str>,
    /// The copy that the agents use, and the one that it hides.
    used: String,
    shadowed: String,
    /// Otherwise they load both, or which one is not fixed.
    settled: bool,
}

impl fmt::Display for Shadow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (
            Self {
                name,
                used,
                shadowed,
                ..
            },
            agents,
        ) = (self, self.agents.join(", "));
        match self.settled {
            true => write!(f, "for {agents}, `{used}` shadows `{shadowed}`"),
            false => write!(
                f,
                "for {agents}, `{name}` is in both `{used}` and `{shadowed}`; either or both may load"
            ),
        }
    }
}

impl Inventory<'_> {
    pub fn shadows(&self, project: &Project) -> Vec<Shadow> {
        let mut shadows: Vec<Shadow> = Vec::new();
        for agent in &self.agents {
            let mut scopes = vec![self.scope];
            scopes.extend(self.scope.project.map(|_| Scope {
                project: None,
                ..self.scope
            }));
            if agent.precedence() == Precedence::UserFirst {
                scopes.reverse();
            }
            let mut winners: BTreeMap<String, (&Present, bool)> = BTreeMap::new();
            for (root, in_project) in scopes.iter().flat_map(|scope| {
                agent
                    .folders_by_precedence(*scope)
                    .into_iter()
                    .map(|root| (real_path(&root), scope.project.is_some()))
            }) {
                for skill in self
                    .roots
                    .get(&root)
                    .or(self.others.get(&root))
                    .into_iter()
                    .flatten()
                {
                    let Ok(summary) = &skill.loaded else { continue };
                    let (winner, winner_in_project) = *winners
                        .entry(summary.name.to_lowercase())
                        .or_insert((skill, in_project));
                    // One skill is often copied into two folders of a scope, for two agents.
                    let is_copy = winner_in_project == in_project
                        && winner
                            .loaded
                            .as_ref()
                            .is_ok_and(|first| first.text == summary.text);
                    if is_copy || real_path(&winner.folder) == real_path(&skill.folder) {
                        continue;
                    }
                    let settled = agent.precedence() != Precedence::Unsettled;
                    let (used, shadowed) =
                        (project.show(&winner.folder), project.show(&skill.folder));
                    let is_same = |known: &&mut Shadow| {
                        (&known.used, &known.shadowed, known.settled) == (&used, &shadowed, settled)
                    };
                    match shadows.iter_mut().find(is_same) {
                        Some(known) => known.agents.push(agent.id),
                        None => shadows.push(Shadow {
                            name: summary.name.clone(),
                            agents: vec![agent.id],
                            used,
                            shadowed,
                            settled,
                        }),
                    }
                }
            }
        }
        shadows
    }
}

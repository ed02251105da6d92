//! Where an agent meets two skills of one name.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Inventory, Present};
use crate::agents::{Precedence, Scope};
use crate::disk::real_path;

pub struct Shadow {
    pub name: String,
    pub agents: Vec<&'static str>,
    /// The copy that the agents use, and the one that it hides.
    pub first: PathBuf,
    pub second: PathBuf,
    /// Otherwise they load both, or which one is not fixed.
    pub is_settled: bool,
}

impl Shadow {
    pub fn describe(&self, show: impl Fn(&PathBuf) -> String) -> String {
        let (name, agents, first, second) = (
            &self.name,
            self.agents.join(", "),
            show(&self.first),
            show(&self.second),
        );
        match self.is_settled {
            true => format!("for {agents}, `{first}` shadows `{second}`"),
            false => format!(
                "for {agents}, `{name}` is in both `{first}` and `{second}`; either or both may load"
            ),
        }
    }
}

impl Inventory<'_> {
    pub fn shadows(&self) -> Vec<Shadow> {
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
                    let is_settled = agent.precedence() != Precedence::Unsettled;
                    match shadows.iter_mut().find(|s| {
                        (&s.first, &s.second, s.is_settled)
                            == (&winner.folder, &skill.folder, is_settled)
                    }) {
                        Some(known) => known.agents.push(agent.id),
                        None => shadows.push(Shadow {
                            name: summary.name.clone(),
                            agents: vec![agent.id],
                            first: winner.folder.clone(),
                            second: skill.folder.clone(),
                            is_settled,
                        }),
                    }
                }
            }
        }
        shadows
    }
}

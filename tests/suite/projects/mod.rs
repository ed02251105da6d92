//! A project's second month: upstreams that change, teams that merge, and skills that write.

mod agents;
mod merges;
mod monorepo;
mod output;
mod run_time;
mod sources;
mod teams;
mod upstream;

use skillpkg_tests::http::Site;
use skillpkg_tests::{Repository, User, skill_md};

/// A repository of skills on a server, and a user.
struct Scene {
    repository: Repository,
    url: String,
    user: User,
    _site: Site,
}

impl Scene {
    fn of(names: &[&str]) -> Self {
        let repository = Repository::of_skills(names);
        let site = repository.serve(|_| true);
        Self {
            url: format!("{}/acme/skills.git", site.url),
            repository,
            user: User::new(),
            _site: site,
        }
    }

    fn install(&self, options: &[&str]) -> skillpkg_tests::Outcome {
        self.user.run(&[&["install", &self.url], options].concat())
    }

    /// Commits a new body for a skill upstream.
    fn release(&self, name: &str, body: &str) -> String {
        self.repository
            .write(&format!("skills/{name}/SKILL.md"), skill_md(name, body))
            .commit()
    }
}

/// The state column of a skill's row in `list`, which must be its only row.
#[track_caller]
fn state(user: &User, name: &str) -> String {
    let listing = user.run(&["list"]).succeeds().stdout;
    let rows = Vec::from_iter(
        listing
            .lines()
            .filter(|line| line.starts_with(&format!("{name} "))),
    );
    assert_eq!(rows.len(), 1, "{listing}");
    rows[0].rsplit("  ").next().unwrap().trim().to_owned()
}

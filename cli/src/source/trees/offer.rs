//! Turns a spec that is not a registry name into the skills that it offers.

use std::collections::BTreeMap;
use std::fmt::Display;

use skillpkg_formats::package::Wildcard;
use skillpkg_formats::package::{
    Address, GitRef, GitSource, SKILL_MD, SiteSource, SkillFiles, TreeSource, distinct_packages,
};
use skillpkg_formats::project::{Spec, Target};
use skillpkg_formats::text;
use skillpkg_formats::tools::site::SiteIndex;
use skillpkg_formats::{Error, FolderName, Reason, Remote, Result, SkillId, path};

use super::git::split_tree_url;
use super::site::index_of;
use super::{Opened, refuse_licensed_copy};
use crate::base::{variable, words};
use crate::client::local_repository;
use crate::source::Trees;
use crate::trust::TrustedChain;

#[derive(Clone)]
pub struct Offer {
    pub id: SkillId,
    pub name: String,
    pub description: String,
    /// Its place below what the user named.
    pub path: String,
    pub source: TreeSource,
    pub only_by_name: bool,
    /// It lies inside another skill, and `**` takes it.
    pub is_nested: bool,
    /// The owners of a signed archive.
    pub chain: Option<TrustedChain>,
    /// The skills beside it that it refers to, as in `../other/SKILL.md`.
    pub siblings: Vec<(String, TreeSource)>,
}

pub struct Offers {
    /// What the user named, without credentials.
    pub origin: String,
    /// `None` for a site.
    pub source: Option<TreeSource>,
    /// The git submodules, each with the spec of its commit.
    submodules: Vec<(String, String)>,
    pub skills: Vec<Offer>,
    /// Skills that cannot be loaded, by path, and whether `*` would have taken them.
    pub broken: Vec<(String, bool, Error)>,
}

pub fn parse_spec(text: &str) -> Result<Spec> {
    let spec = Spec::parse(
        text,
        &variable("GH_HOST").unwrap_or("github.com".to_owned()),
    )?;
    // Guessing wrong would fetch a stranger's repository in place of the user's own folder.
    if matches!(spec.target, Target::Git { .. }) && std::path::Path::new(text).is_dir() {
        return Err(Reason::Usage.error(
            format!("`{text}` is a folder here, and could also be a repository"),
            format!("Write `./{text}` for the folder, or `github:{text}` for the repository."),
        ));
    }
    Ok(spec)
}

pub(super) fn of_target(trees: &Trees, target: &Target) -> Result<Offers> {
    let git = |url: &Remote, path: &str, reference| {
        let (url, path) = (url.clone(), path.to_owned());
        TreeSource::Git(GitSource {
            url,
            path,
            reference,
        })
    };
    let source = match target {
        Target::Registry { .. } => unreachable!("releases come through the index"),
        Target::Path(path) => TreeSource::of_folder(trees.grants.grant_typed(path)?),
        Target::Archive(Address::File(file)) => {
            TreeSource::of_archive(Address::File(trees.grants.grant_typed(file)?))
        }
        Target::Archive(address) => TreeSource::of_archive(address.clone()),
        Target::Git {
            url,
            path,
            reference,
        } => {
            local_repository(url).inspect(|typed| trees.grants.grant_reading(typed));
            git(url, path, reference.clone())
        }
        Target::GitTree { url, rest } => {
            let (reference, path) = split_tree_url(trees, url, rest)?;
            git(url, path, GitRef::Named(reference.to_owned()))
        }
        Target::Web(url) => match index_of(trees, url)? {
            Some(site) => return Ok(in_site(url, &site.index)),
            None => git(url, "", GitRef::Head),
        },
    };
    trees.offers_in(&source).map_err(|error| match target {
        Target::Web(_) if error.reason == Reason::GitFailed => {
            error.about("the site has no well-known index of skills, and is no git repository")
        }
        _ => error,
    })
}

pub(super) fn in_source(trees: &Trees, source: &TreeSource) -> Result<Offers> {
    let mut offers = Offers::at(source);
    offers.source = Some(source.clone());
    let (files, start) = match trees.open(source, None)? {
        (Opened::Files { files, .. }, start) => (files, start),
        (Opened::Release(signed), _) => {
            let claims = signed.release.claims();
            offers.skills.push(Offer {
                chain: Some(signed.chain.clone()),
                ..Offer::new(
                    (&claims.name).into(),
                    claims.folder.as_str(),
                    &claims.description,
                    source.clone(),
                )
            });
            return Ok(offers);
        }
    };
    offers.submodules = files.submodules(&start);
    for found in distinct_packages(&files, &start)? {
        let path = found.path[start.len()..].trim_start_matches('/');
        let loaded = refuse_licensed_copy(&*files, &found.path).and(found.loaded);
        let offer = loaded.and_then(|(files, skill)| {
            files.check()?;
            let source = source.join(path).expect("it lies below the source");
            let sibling =
                |name: String| Some((name.clone(), sibling(trees, &name, &source, &files)?));
            Ok(Offer {
                siblings: skill.siblings.into_iter().filter_map(sibling).collect(),
                path: path.to_owned(),
                only_by_name: found.only_by_name,
                is_nested: found.is_nested,
                ..Offer::new(
                    (&skill.folder?).into(),
                    &skill.name,
                    &skill.description,
                    source,
                )
            })
        });
        match offer {
            Ok(offer) => offers.skills.push(offer),
            Err(error) => {
                let shown = if path.is_empty() {
                    &offers.origin
                } else {
                    path
                };
                let error = error.about(format!("`{shown}`"));
                (offers.broken).push((path.to_owned(), !found.only_by_name, error));
            }
        }
    }
    Ok(offers)
}

fn in_site(url: &Remote, index: &SiteIndex) -> Offers {
    let mut offers = Offers::at(url);
    for entry in &index.skills {
        let (url, skill, path) = (url.clone(), entry.name.clone(), entry.name.clone());
        let source = TreeSource::Site(SiteSource { url, skill });
        match entry.artifact().and_then(|_| path.parse::<FolderName>()) {
            Ok(folder) => offers.skills.push(Offer {
                path,
                ..Offer::new((&folder).into(), &entry.name, &entry.description, source)
            }),
            Err(error) => offers.broken.push((path, true, error)),
        }
    }
    offers
}

/// The source of the skill in the folder `name` beside this one, if there is one.
fn sibling(
    trees: &Trees,
    name: &str,
    source: &TreeSource,
    files: &SkillFiles,
) -> Option<TreeSource> {
    let sibling = source.join(&format!("../{name}"))?;
    let is_skill = match sibling.folder() {
        Some(folder) => trees.grants.resolve(&folder.path).join(SKILL_MD).exists(),
        None => {
            let file = path::resolve(&files.folder, &format!("../{name}/{SKILL_MD}"))?;
            files.source().follow(&file).is_some()
        }
    };
    (is_skill && !name.is_empty() && !name.starts_with('.') && sibling != *source)
        .then_some(sibling)
}

impl Offer {
    fn new(id: SkillId, name: &str, description: &str, source: TreeSource) -> Self {
        Self {
            id,
            name: name.to_owned(),
            description: description.to_owned(),
            path: String::new(),
            source,
            only_by_name: false,
            is_nested: false,
            chain: None,
            siblings: Vec::new(),
        }
    }
}

impl Offers {
    fn at(origin: impl Display) -> Self {
        Self {
            origin: origin.to_string(),
            source: None,
            submodules: Vec::new(),
            skills: Vec::new(),
            broken: Vec::new(),
        }
    }

    /// Like [`Self::select`], but no name means all.
    pub fn select_or_all(&self, names: &[String]) -> Result<(Vec<Offer>, Vec<Error>)> {
        match names {
            [] => self.select(&["*".to_owned()]),
            _ => self.select(names),
        }
    }

    /// The skills that `names` picks, by name or path, where `*` is all. Also gives what `*` had to skip.
    pub fn select(&self, names: &[String]) -> Result<(Vec<Offer>, Vec<Error>)> {
        let (mut picked, mut skipped): (Vec<Offer>, _) = (Vec::new(), Vec::new());
        for name in names {
            let found = match Wildcard::parse(name) {
                Some(wildcard) => {
                    let (found, faults) = self.all(wildcard);
                    skipped.extend(faults.into_iter().map(|(_, error)| error));
                    found
                }
                None => vec![self.named(name)?],
            };
            let new: Vec<Offer> = found
                .into_iter()
                .filter(|offer| picked.iter().all(|p| p.path != offer.path))
                .cloned()
                .collect();
            picked.extend(new);
        }
        if picked.is_empty() {
            return Err(Error::combine(skipped).unwrap_or_else(|| self.none()));
        }
        Ok((picked, skipped))
    }

    /// What a wildcard takes. Also gives what it has to skip, each with the name that it would have had.
    pub fn all(&self, wildcard: Wildcard) -> (Vec<&Offer>, Vec<(&str, Error)>) {
        let broken = self.broken.iter().filter(|(_, counts, _)| *counts);
        let mut skipped =
            Vec::from_iter(broken.map(|(at, _, error)| (path::file_name(at), error.clone())));
        let mut namesakes: BTreeMap<&SkillId, Vec<&Offer>> = BTreeMap::new();
        let is_taken = |offer: &&Offer| {
            !offer.only_by_name || (offer.is_nested && wildcard == Wildcard::Nested)
        };
        for offer in self.skills.iter().filter(is_taken) {
            namesakes.entry(&offer.id).or_default().push(offer);
        }
        let (clashing, unique): (Vec<_>, Vec<_>) =
            namesakes.into_values().partition(|offers| offers.len() > 1);
        skipped.extend(
            clashing
                .iter()
                .map(|offers| (offers[0].id.as_str(), self.clash(offers))),
        );
        (unique.concat(), skipped)
    }

    /// What `wildcard` passes over, and how to take it.
    pub fn unlisted(&self, wildcard: Wildcard) -> Vec<String> {
        let (nested, hidden): (Vec<_>, Vec<_>) =
            (self.skills.iter().filter(|offer| offer.only_by_name))
                .partition(|offer| offer.is_nested);
        let names = |some: &[&Offer]| {
            format!(
                "{} ({})",
                words::count(some.len(), "more skill"),
                words::list(some.iter().map(|offer| &offer.id), 3)
            )
        };
        let mut notes = Vec::new();
        if !nested.is_empty() && wildcard == Wildcard::Listed {
            notes.push(format!(
                "inside other skills: {}; `-s NAME` installs one on its own, and `-s '**'` all",
                names(&nested)
            ));
        }
        if !hidden.is_empty() {
            notes.push(format!(
                "for the repository's own use: {}; `-s NAME` installs one",
                names(&hidden)
            ));
        }
        notes.extend(self.submodule_notes());
        notes
    }

    /// Those that `*` and the picker take.
    pub fn listed(&self) -> impl Iterator<Item = &Offer> {
        self.skills.iter().filter(|offer| !offer.only_by_name)
    }

    pub fn named(&self, name: &str) -> Result<&Offer> {
        let folder = FolderName::from_skill_name(name);
        let tests: [&dyn Fn(&Offer) -> bool; 3] = [
            &|offer| FolderName::from_skill_name(&offer.name) == folder && !name.contains('/'),
            &|offer| offer.path == name.trim_start_matches("./").trim_end_matches('/'),
            &|offer| path::file_name(&offer.path) == name,
        ];
        for test in tests {
            match self
                .skills
                .iter()
                .filter(|offer| test(offer))
                .collect::<Vec<_>>()[..]
            {
                [] => {}
                [offer] => return Ok(offer),
                ref several => return Err(self.clash(several)),
            }
        }
        if let Some((.., error)) = self
            .broken
            .iter()
            .find(|(path, ..)| path == name || path::file_name(path) == name)
        {
            return Err(error.clone());
        }
        Err(Reason::NotFound.error(
            format!(
                "{} has no skill `{name}`; it has: {}",
                self.origin,
                words::list(self.skills.iter().map(|offer| &offer.id), 30)
            ),
            [self.nearest(name)
                + "Pick one of those. A branch or tag is written after `#`, not `@`."]
            .into_iter()
            .chain(self.submodule_notes())
            .collect::<Vec<_>>()
            .join("\n"),
        ))
    }

    fn submodule_notes(&self) -> Vec<String> {
        let note = |(path, spec): &(String, String)| {
            format!(
                "the submodule `{path}` was not searched; `skillpkg install {} --list` shows its skills",
                words::quoted(spec)
            )
        };
        self.submodules.iter().map(note).collect()
    }

    pub fn nearest(&self, name: &str) -> String {
        text::did_you_mean(name, self.skills.iter().map(|offer| offer.id.as_str()))
    }

    fn clash(&self, offers: &[&Offer]) -> Error {
        let paths = words::list(offers.iter().map(|offer| format!("`{}`", offer.path)), 10);
        Reason::FolderConflict.error(format!(
                "different skills of {} are all called `{}`: {paths}",
                self.origin, offers[0].id
            ),
            "Pick each by its path, with `-s PATH`, and give the second a folder of its own with `--as NAME`.",
        )
    }

    pub fn none(&self) -> Error {
        Error::combine(self.broken.iter().map(|(.., error)| error.clone())).unwrap_or_else(|| {
            Reason::NoSkill.error(
                format!("{} has no skill", self.origin),
                match &self.submodules[..] {
                    [] => "Name a folder or repository that has a `SKILL.md` or a card.".to_owned(),
                    _ => self.submodule_notes().join("\n"),
                },
            )
        })
    }
}

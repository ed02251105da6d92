//! Turns a spec that is not a registry name into the skills that it offers.

use std::collections::{BTreeMap, BTreeSet};

use skillpkg_formats::files::SkillFiles;
use skillpkg_formats::manifest::{GitRef, Location, Source};
use skillpkg_formats::remote::Remote;
use skillpkg_formats::skill::SKILL_MD;
use skillpkg_formats::spec::{Spec, Target};
use skillpkg_formats::{Error, FolderName, Result, SkillId, path};

use super::catalog::catalog;
use super::git::local_repository;
use super::{Signed, Sources, rebase};
use crate::context::variable;
use crate::ui::words;

#[derive(Clone)]
pub struct Offer {
    pub id: SkillId,
    pub name: String,
    pub description: String,
    /// Its place below what the user named.
    pub path: String,
    pub source: Source,
    pub only_by_name: bool,
    pub signed: Option<Signed>,
    /// The skills beside it that it refers to, as in `../other/SKILL.md`.
    pub siblings: Vec<(String, Source)>,
}

pub struct Offers {
    /// What the user named, without credentials.
    pub origin: String,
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
        return Err(Error::usage(
            format!("`{text}` is a folder here, and could also be a repository"),
            format!("Write `./{text}` for the folder, or `github:{text}` for the repository."),
        ));
    }
    Ok(spec)
}

impl Sources<'_> {
    pub fn offers(&self, target: &Target) -> Result<Offers> {
        let git = |url: &Remote, path: &str, reference| Source::Git {
            url: url.clone(),
            path: path.to_owned(),
            reference,
        };
        let source = match target {
            Target::Registry { .. } => unreachable!("releases come through the index"),
            Target::Path(path) => Source::Path {
                path: self.typed_path(path)?,
                published: None,
            },
            Target::Archive(Location::File(file)) => Source::Archive {
                location: Location::File(self.typed_path(file)?),
                path: String::new(),
            },
            Target::Archive(location) => Source::Archive {
                location: location.clone(),
                path: String::new(),
            },
            Target::Git {
                url,
                path,
                reference,
            } => {
                local_repository(url).inspect(|typed| self.reach.grant_reading(typed));
                git(url, path, reference.clone())
            }
            Target::GitTree { url, rest } => {
                let (reference, path) = self.split_tree_url(url, rest)?;
                git(url, path, GitRef::Named(reference.to_owned()))
            }
            Target::Web(url) => match self.site_offers(url)? {
                Some(offers) => return Ok(offers),
                None => git(url, "", GitRef::Head),
            },
        };
        self.offers_in(&source).map_err(|error| match target {
            Target::Web(_) if error.reason == "git_failed" => {
                error.about("the site has no well-known index of skills, and is no git repository")
            }
            _ => error,
        })
    }

    pub fn offers_in(&self, source: &Source) -> Result<Offers> {
        let (opened, start) = self.open(source, None)?;
        let mut offers = Offers {
            origin: source.to_string(),
            skills: Vec::new(),
            broken: Vec::new(),
        };
        for entry in catalog(&opened.files, &start)? {
            let path = entry.path[start.len()..].trim_start_matches('/').to_owned();
            let loaded = opened.refuse_licensed_copy(&entry.path).and(entry.loaded);
            let offer = loaded.and_then(|(files, skill)| {
                files.check()?;
                let signed = opened.signed.as_ref().filter(|_| entry.path.is_empty());
                let source = rebase(source, &path).expect("it lies below the source");
                Ok(Offer {
                    siblings: self.siblings(&skill.siblings, &source, &files),
                    id: signed.map_or(SkillId::from(&skill.folder?), |signed| {
                        (&signed.release.claims().name).into()
                    }),
                    name: skill.name,
                    description: skill.description,
                    source,
                    path: path.clone(),
                    only_by_name: entry.only_by_name,
                    signed: signed.cloned(),
                })
            });
            match offer {
                Ok(offer) => offers.skills.push(offer),
                Err(error) => {
                    let shown = if path.is_empty() {
                        &offers.origin
                    } else {
                        &path
                    };
                    offers.broken.push((
                        path.clone(),
                        !entry.only_by_name,
                        error.about(format!("`{shown}`")),
                    ));
                }
            }
        }
        Ok(offers)
    }

    fn site_offers(&self, url: &Remote) -> Result<Option<Offers>> {
        let Some(site) = self.site(url)? else {
            return Ok(None);
        };
        let mut offers = Offers {
            origin: url.to_string(),
            skills: Vec::new(),
            broken: Vec::new(),
        };
        for entry in &site.index.skills {
            match entry
                .artifact()
                .and_then(|_| entry.name.parse::<FolderName>())
            {
                Ok(folder) => offers.skills.push(Offer {
                    id: (&folder).into(),
                    name: entry.name.clone(),
                    description: entry.description.clone(),
                    path: entry.name.clone(),
                    source: Source::Site {
                        url: url.clone(),
                        skill: entry.name.clone(),
                    },
                    only_by_name: false,
                    signed: None,
                    siblings: Vec::new(),
                }),
                Err(error) => offers.broken.push((entry.name.clone(), true, error)),
            }
        }
        Ok(Some(offers))
    }

    /// Splits `feature/x/skills/a` after the longest ref that the remote has.
    fn split_tree_url<'t>(&self, url: &Remote, rest: &'t str) -> Result<(&'t str, &'t str)> {
        let Some((first, after)) = rest.split_once('/') else {
            return Ok((rest, ""));
        };
        let refs = self.repository(url)?.refs(&["--heads", "--tags"])?;
        let leads = |name: &&String| {
            rest.strip_prefix(name.as_str())
                .is_some_and(|tail| tail.is_empty() || tail.starts_with('/'))
        };
        Ok(match refs.iter().filter(leads).map(String::len).max() {
            Some(length) => (&rest[..length], rest[length..].trim_start_matches('/')),
            None => (first, after),
        })
    }

    fn siblings(
        &self,
        names: &BTreeSet<String>,
        source: &Source,
        files: &SkillFiles,
    ) -> Vec<(String, Source)> {
        let sibling = |name: &str| {
            let sibling = rebase(source, &format!("../{name}"))?;
            let is_skill = match &sibling {
                Source::Path { path, .. } => self.root.join(path).join(SKILL_MD).exists(),
                _ => files
                    .source()
                    .follow(&path::resolve(
                        &files.folder,
                        &format!("../{name}/{SKILL_MD}"),
                    )?)
                    .is_some(),
            };
            (is_skill && !name.is_empty() && !name.starts_with('.') && sibling != *source)
                .then(|| (name.to_owned(), sibling))
        };
        names.iter().filter_map(|name| sibling(name)).collect()
    }
}

impl Offers {
    /// The skills that `names` picks, by name or path, where `*` is all. Also gives what `*` had to skip.
    pub fn select(&self, names: &[String]) -> Result<(Vec<Offer>, Vec<Error>)> {
        let (mut picked, mut skipped): (Vec<Offer>, _) = (Vec::new(), Vec::new());
        for name in names {
            let found: Vec<&Offer> = if name == "*" {
                skipped.extend(
                    self.broken
                        .iter()
                        .filter(|(_, counts, _)| *counts)
                        .map(|(_, _, error)| error.clone()),
                );
                let mut namesakes: BTreeMap<&SkillId, Vec<&Offer>> = BTreeMap::new();
                self.listed()
                    .for_each(|offer| namesakes.entry(&offer.id).or_default().push(offer));
                let (clashing, unique): (Vec<_>, Vec<_>) =
                    namesakes.into_values().partition(|offers| offers.len() > 1);
                skipped.extend(clashing.iter().map(|offers| self.clash(offers)));
                unique.concat()
            } else {
                vec![self.named(name)?]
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

    /// Those that `*` and the picker take.
    pub fn listed(&self) -> impl Iterator<Item = &Offer> {
        self.skills.iter().filter(|offer| !offer.only_by_name)
    }

    fn named(&self, name: &str) -> Result<&Offer> {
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
        Err(Error::new(
            "not_found",
            format!(
                "{} has no skill `{name}`; it has: {}",
                self.origin,
                words::list(self.skills.iter().map(|offer| &offer.id), 30)
            ),
            "Pick one of those. A branch or tag is written after `#`, not `@`.",
        ))
    }

    fn clash(&self, offers: &[&Offer]) -> Error {
        let paths = words::list(offers.iter().map(|offer| format!("`{}`", offer.path)), 10);
        Error::new(
            "folder_conflict",
            format!(
                "different skills of {} are all called `{}`: {paths}",
                self.origin, offers[0].id
            ),
            "Pick each by its path, with `-s PATH`, and give the second a folder of its own with `--as NAME`.",
        )
    }

    pub fn none(&self) -> Error {
        Error::combine(self.broken.iter().map(|(.., error)| error.clone())).unwrap_or_else(|| {
            Error::new(
                "no_skill",
                format!("{} has no skill", self.origin),
                "Name a folder or repository that has a `SKILL.md` or a card.",
            )
        })
    }
}

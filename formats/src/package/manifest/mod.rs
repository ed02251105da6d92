//! `skillpkg.toml`: a project's dependencies, or a package's details, or both.

mod dependency;
mod source;

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

pub use dependency::{Dependency, Follows, Places, Wildcard};
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
pub use source::*;
use strum::{Display, VariantArray};

use crate::{PackageName, Remote, Result, SkillId, limits, text};

pub const FILE: &str = "skillpkg.toml";
/// What an install writes beside it.
pub const LOCK_FILE: &str = "skillpkg.lock";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    #[serde(deserialize_with = "table")]
    pub package: PackageTable,
    pub dependencies: BTreeMap<SkillId, Dependency>,
    /// URLs by `@scope`, and `default` for every other name.
    pub registries: BTreeMap<String, Remote>,
    #[serde(deserialize_with = "table")]
    pub install: InstallTable,
    pub policy: toml::Table,
    pub lint: toml::Table,
    /// The policies of the projects around this one, each with its file. They are not in this file.
    #[serde(skip)]
    pub outer_policies: Vec<(String, toml::Table)>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PackageTable {
    pub name: Option<PackageName>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub license: Option<String>,
    pub tags: Vec<String>,
    pub access: Option<Access>,
    /// `None` is "unknown", and an empty list is "none".
    pub side_effects: Option<Vec<String>>,
    pub hosts: Vec<String>,
    pub licensed: Option<bool>,
    pub sealed: Option<bool>,
    /// What a licensed package shows to everyone: a name, and the paths of a logo and a README.
    pub publisher: Option<String>,
    pub logo: Option<String>,
    pub readme: Option<String>,
}

/// The least that every teammate gets; each machine adds the agents that it detects.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InstallTable {
    pub agents: Vec<String>,
    pub dirs: Vec<String>,
    /// With `false`, git is made to ignore the installed folders.
    pub commit: Option<bool>,
}

impl InstallTable {
    pub fn places(&self) -> Places {
        let (agents, dirs) = (self.agents.clone(), self.dirs.clone());
        Places { agents, dirs }
    }
}

/// Serde would also read a struct from a list of its fields, as in `install = []`.
fn table<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    struct Table<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Table<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a table")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(map))
        }
    }
    deserializer.deserialize_map(Table(PhantomData))
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        let manifest: Self = text::parse_toml(text, FILE)?;
        for (id, dependency) in &manifest.dependencies {
            if dependency.source.range().is_some() {
                id.package()
                    .map_err(|error| error.about(FILE).at(FILE, None))?;
            }
        }
        Ok(manifest)
    }
}

/// The limit is for one skill's dependencies; a project may have any number.
pub fn check_dependency_count(count: usize) -> Result<()> {
    if count > limits::DEPENDENCIES {
        return Err(
            limits::exceeded("the number of direct dependencies", limits::DEPENDENCIES)
                .suggest("Depend on fewer skills."),
        );
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    Public,
    Private,
}

one_of_words!(Access, "kind of access");

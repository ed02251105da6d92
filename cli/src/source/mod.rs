//! Where skills come from: stores of signed releases, and sources of trees.

mod apart;
mod browse;
mod installed;
mod local;
mod origin;
mod releases;
mod scratch;
mod trees;
mod unpack;

use std::sync::Arc;

pub use apart::each_on_its_own;
pub use browse::{Browsed, browse, fetch_one, find_one, licensed_release, locked_release};
pub use installed::{as_installed, fill, trees_as_installed};
pub use local::{Local, folder_of, no_skill, rewrite};
pub use origin::{check_origin, confirm, confirmed_offline};
pub use releases::{Listed, Listing, ReleaseIndex, best_release, no_match, objection};
use skillpkg_formats::project::{Origin, Spec};
use skillpkg_formats::{PackageName, Result};
pub use trees::{Obtained, Offer, Offers, Signed, Trees, parse_spec, signature_gone};
pub use unpack::{check_license, files_of};

use crate::base::Context;
use crate::client::Registries;
use crate::license::{GivenLicenses, Wallet};
use crate::project::Project;
use crate::trust::{Pins, Policies};

/// Every source, as one project sees it. Each is contacted once per command.
pub struct Sources {
    pub context: Context,
    pub policies: Policies,
    pub pins: Arc<Pins>,
    pub wallet: Arc<Wallet>,
    pub registries: Registries,
    pub releases: Arc<ReleaseIndex>,
    pub trees: Trees,
}

/// What a command changes about its project's sources.
#[derive(Default)]
pub struct Overrides<'a> {
    /// What is being installed. A name comes from the registry that it maps to now, and a link brings its licence and pin.
    pub specs: &'a [Spec],
    /// From `--license`.
    pub licenses: &'a [String],
    /// Those of another project than the one whose skills are read.
    pub policies: Option<Policies>,
    /// Neither the lock's pins nor its registries apply.
    pub ignores_lock: bool,
}

impl Sources {
    pub fn new(project: &Project) -> Result<Self> {
        Self::with(project, Overrides::default())
    }

    /// For making releases, which go where their names map whatever the project has locked.
    pub fn for_publishing(context: &Context) -> Result<Self> {
        let overrides = Overrides {
            ignores_lock: true,
            ..Overrides::default()
        };
        Self::with(&Project::open(context, false)?, overrides)
    }

    pub fn with(project: &Project, overrides: Overrides) -> Result<Self> {
        let (context, specs) = (&project.context, overrides.specs);
        let policies =
            (overrides.policies).map_or_else(|| Policies::new(context, &project.manifest), Ok)?;
        let registries = Registries::new(context, &project.manifest, &policies)?;
        let lock = project.lock.as_ref().filter(|_| !overrides.ignores_lock);
        let links = Vec::from_iter(specs.iter().filter_map(|spec| spec.link.clone()));
        let pins = Arc::new(Pins::new(context, lock, &links));
        let typed = overrides.licenses.to_vec();
        let wallet = Arc::new(Wallet::new(project, GivenLicenses { typed, links }));

        let is_typed = |name: &PackageName| specs.iter().any(|spec| spec.package() == Some(name));
        let local = (lock.iter().flat_map(|lock| &lock.skills))
            .filter(|(_, skill)| matches!(skill.origin, Origin::Local(_)))
            .filter_map(|(id, _)| id.package().ok())
            .filter(|name| context.flags.registry.is_none() && !is_typed(name));
        let releases = Arc::new(ReleaseIndex::new(
            context,
            &registries,
            &pins,
            &wallet,
            local.collect(),
        ));
        Ok(Self {
            trees: Trees::new(project, &policies, &releases),
            context: context.clone(),
            policies,
            pins,
            wallet,
            registries,
            releases,
        })
    }
}

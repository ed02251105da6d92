//! Applies the user's policy and the project's, which no flag overrides.

use std::sync::Arc;
use std::time::Duration;

use skillpkg_formats::package::{Manifest, Skill, SkillFiles, manifest};
use skillpkg_formats::project::policy::{Declared, Effect, Policy, UNKNOWN};
use skillpkg_formats::protocol::wire;
use skillpkg_formats::{PackageName, Reason, Remote, Result, SkillId, TreeDigest};
use url::Url;

use super::{Approvals, ReviewedContent};
use crate::base::{Context, now};

#[derive(Clone)]
pub struct Policies {
    context: Context,
    /// Each with the file that it is in.
    policies: Arc<[(String, Policy)]>,
    approvals: Arc<Approvals>,
}

impl Policies {
    pub fn new(context: &Context, project: &Manifest) -> Result<Self> {
        let own_file = context.home.config_file.to_string_lossy();
        let tables = [
            (&*own_file, &context.config.policy),
            (manifest::FILE, &project.policy),
        ];
        let outer = (project.outer_policies.iter()).map(|(file, table)| (file.as_str(), table));
        let written = tables
            .into_iter()
            .chain(outer)
            .filter(|(_, table)| !table.is_empty());
        let policies =
            written.map(|(file, table)| Ok((file.to_owned(), Policy::parse(table, file)?)));
        let mut policies = Self {
            context: context.clone(),
            policies: policies.collect::<Result<_>>()?,
            approvals: Arc::default(),
        };
        if policies.has_rules() {
            policies.approvals = Arc::new(context.home.load()?);
        }
        Ok(policies)
    }

    /// The file of the first policy that `matches`.
    fn first(&self, matches: impl Fn(&Policy) -> bool) -> Option<&str> {
        let (file, _) = self.policies.iter().find(|(_, policy)| matches(policy))?;
        Some(file)
    }

    /// `origin` is a URL, an absolute path, or `local` for the embedded registry.
    pub fn check_source(&self, origin: &str) -> Result<()> {
        match self.first(|policy| !policy.allows_source(origin)) {
            None => Ok(()),
            Some(file) => Err(Reason::PolicySource.error(
                format!("the policy in `{file}` does not allow the source `{origin}`"),
                "Install from an allowed source, or add this one, as shown here, to `allowed-sources`.",
            )),
        }
    }

    pub fn check_url(&self, url: &Url) -> Result<()> {
        self.check_source(url.as_str().parse::<Remote>()?.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.policies.is_empty()
    }

    pub fn limits_sources(&self) -> bool {
        self.first(Policy::limits_sources).is_some()
    }

    pub fn check_signer(&self, id: &SkillId, signer: Option<&str>) -> Result<()> {
        match (self.first(|policy| !policy.allows_signer(signer)), signer) {
            (None, _) => Ok(()),
            (Some(file), None) => Err(Reason::PolicyUnsigned.error(
                format!("`{id}` is unsigned, and the policy in `{file}` requires a signature"),
                "Install it from a registry, or from an archive that has its `.sig` beside it.",
            )),
            (Some(file), Some(signer)) => Err(Reason::PolicySigner.error(
                format!("`{id}` is signed by {signer}, which the policy in `{file}` does not allow"),
                "Confirm the key with its publisher, and only then add it to `allowed-signers` there.",
            )),
        }
    }

    pub fn minimum_release_age(&self) -> Duration {
        let ages = self.policies.iter().map(|(_, it)| it.minimum_release_age);
        ages.max().unwrap_or_default()
    }

    pub fn is_too_young(&self, release: &wire::Release) -> bool {
        age_of(release) < self.minimum_release_age()
    }

    pub fn check_age(&self, name: &PackageName, release: &wire::Release) -> Result<()> {
        let (age, version) = (age_of(release), &release.version);
        let Some(file) = self.first(|policy| age < policy.minimum_release_age) else {
            return Ok(());
        };
        let message = format!(
            "the locked `{name}` {version} is younger than the minimum release age in `{file}`"
        );
        Err(Reason::PolicyAge.error(message, "Wait, or lock an earlier version."))
    }

    pub fn has_rules(&self) -> bool {
        self.first(|policy| !policy.rules.is_empty()).is_some()
    }

    pub fn check_rules(&self, id: &SkillId, tree: TreeDigest, files: &SkillFiles) -> Result<()> {
        if !self.has_rules() {
            return Ok(());
        }
        let skill = Skill::load(files)?;
        let side_effects = Declared::by(&skill).effective();
        let policies = self.policies.iter();
        let verdicts = policies.map(|(file, policy)| (policy.judge(&side_effects), file));
        let ((effect, side_effect), file) = verdicts.max().expect("there is a policy with rules");
        let cause = match side_effect {
            Some(UNKNOWN) => "it does not declare its side effects, so they are `unknown`",
            Some(side_effect) => &format!("it has the side effect `{side_effect}`"),
            None => "a rule matches every skill",
        };
        match effect {
            Effect::Allow => Ok(()),
            Effect::RequireApproval if self.approvals.covers(tree) => Ok(()),
            Effect::RequireApproval => {
                ReviewedContent::of(&skill, files, tree)?.hold(&self.context, id)?;
                Err(Reason::ApprovalNeeded.error(
                    format!("the policy in `{file}` requires approval of `{id}` ({tree}): {cause}"),
                    format!(
                        "Review it with `skillpkg info SOURCE`, or an update with `skillpkg diff --update`.\n\
                         Then run `skillpkg trust approve {id}`."
                    ),
                ))
            }
            Effect::Deny => Err(Reason::PolicyDenied.error(
                format!("the policy in `{file}` denies `{id}`: {cause}"),
                "Choose another skill, or change the rule in that file.",
            )),
        }
    }
}

fn age_of(release: &wire::Release) -> Duration {
    let seconds = now().saturating_sub(release.published);
    Duration::from_secs(seconds.try_into().unwrap_or_default())
}

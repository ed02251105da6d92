//! Opens the keys of releases, and wraps them for owners and licence holders.

use rayon::prelude::*;
use skillpkg_formats::license::{ReleaseWraps, Which, Wraps};
use skillpkg_formats::{Error, PackageName, Result, Version};
use skillpkg_keys::{Identity, Member, OwnerChain, Recipient, VerifiedLicense};

use super::{Books, Page};
use crate::license::now;
use crate::ui::words;

impl Books<'_> {
    /// Wraps a new release's key to the owners and to each verified, active licence that covers it.
    pub fn wraps_for_release(
        &self,
        name: &PackageName,
        version: &Version,
        key: &Identity,
        chain: &OwnerChain,
        is_new_chain: bool,
    ) -> Result<ReleaseWraps> {
        let (counter, entries) = match is_new_chain {
            true => (0, Vec::new()),
            false => self
                .ledger(name, Which::Active)
                .map(|ledger| (ledger.counter, ledger.licenses))?,
        };
        let verified: Vec<VerifiedLicense> = entries
            .par_iter()
            .filter_map(|entry| VerifiedLicense::verify(&entry.envelope, chain, name).ok())
            .collect();
        if verified.len() < entries.len() {
            let count = words::count(entries.len() - verified.len(), "licence");
            self.sources.context.ui.warn(format!("the registry lists {count} for `{name}` that no current owner signed; those get no key"));
        }
        let served = verified
            .par_iter()
            .map(VerifiedLicense::license)
            .filter(|license| license.check(version, now()).is_ok());
        let members = chain
            .members()
            .par_iter()
            .map(|member| member.recipient.as_str());
        Ok(ReleaseWraps {
            counter,
            wraps: wrap_for(
                key,
                members.chain(served.map(|license| license.recipient.as_str())),
            )?,
        })
    }

    /// Gives a new member of the owner chain the keys of the earlier releases.
    pub fn share_with(&self, name: &PackageName, member: &Member) -> Result<()> {
        Self::retrying(|| {
            let page = self.page(name, Which::None)?;
            let wrap = |(version, key): (Version, Identity)| {
                Ok((
                    version,
                    wrap_for(&key, [member.recipient.as_str()].into_par_iter())?,
                ))
            };
            self.commit(
                &page,
                Vec::new(),
                page.release_keys(|_| true)?
                    .into_par_iter()
                    .map(wrap)
                    .collect::<Result<_>>()?,
                Vec::new(),
            )
        })
    }
}

impl Page {
    /// The keys of the licensed releases that are `wanted`, from this owner's own wraps.
    pub(super) fn release_keys(
        &self,
        wanted: impl Fn(&Version) -> bool + Sync,
    ) -> Result<Vec<(Version, Identity)>> {
        let key = |(position, release): (usize, &skillpkg_formats::wire::Release)| {
            let (version, wrap) = (&release.version, self.ledger.wraps.get(&release.version));
            // A yanked release may have been purged or disowned.
            if !wanted(version)
                || (release.yanked && (wrap.is_none() || self.listing.verified(position).is_err()))
            {
                return Ok(None);
            }
            let Some(licensed) = &self.listing.verified(position)?.claims().licensed else {
                return Ok(None);
            };
            let name = &self.listing.name;
            match wrap {
                Some(wrap) => Ok(Some((
                    version.clone(),
                    self.identity.unwrap_key(wrap, licensed.key)?,
                ))),
                // It may have been published since the ledger was read.
                None => Err(Error::new(
                    "conflict",
                    format!("your key cannot open `{name}` {version}"),
                    "Ask an owner who can to run `skillpkg owner add` for your key again.",
                )),
            }
        };
        self.listing
            .releases
            .par_iter()
            .enumerate()
            .filter_map(|release| key(release).transpose())
            .collect()
    }
}

pub(super) fn wrap_for<'r>(
    key: &Identity,
    recipients: impl ParallelIterator<Item = &'r str>,
) -> Result<Wraps> {
    let wrap = |text: &str| {
        text.parse()
            .and_then(|recipient: Recipient| Ok((recipient.holder(), key.wrap_for(&recipient)?)))
    };
    recipients.map(wrap).collect()
}

//! What licensing adds to a publish.

use skillpkg_formats::license::ReleaseWraps;
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::wire::Upload;
use skillpkg_formats::{Error, PackageName, Result, Version};

use super::moved_on;
use crate::db::packages::Package;
use crate::db::{Write, licenses, namespaces, wraps};
use crate::error::bad_request;

/// Refuses a new release whose key nobody could get, or that would reveal a licensed package by mistake.
pub fn check(upload: &Upload, claims: &ReleaseClaims, package: Option<&Package>) -> Result<()> {
    let name = &upload.name;
    match (&claims.licensed, &upload.licensing) {
        (Some(licensed), Some(_)) if licensed.key.is_some() => Ok(()),
        (None, None) => {
            let releases = package.iter().flat_map(|package| &package.releases);
            match releases.max_by_key(|release| release.listed.published) {
                Some(last) if !upload.unlicensed && last.is_licensed() => Err(Error::new(
                    "was_licensed",
                    format!(
                        "`{name}` {} is licensed, and this release is not encrypted",
                        last.version()
                    ),
                    "Publish it with `--licensed`, or with `--unlicensed` to let anyone who can read the package have it.",
                )),
                _ => Ok(()),
            }
        }
        _ => Err(bad_request(format!(
            "`{name}` {} needs both a release key and its wraps, or neither",
            upload.version
        ))),
    }
}

/// Stores a release's wraps, if they were made for the licences and owners that there are now.
pub async fn record(
    write: &mut Write,
    name: &PackageName,
    version: &Version,
    ReleaseWraps { counter, wraps }: ReleaseWraps,
) -> Result<()> {
    if counter != licenses::counter(write, name).await? {
        return Err(moved_on(name, "licences"));
    }
    let chain = namespaces::chain(write, &name.namespace()).await?;
    let mut members = chain.members().iter();
    if !members.all(|member| wraps.contains_key(&member.holder())) {
        return Err(moved_on(name, "owners"));
    }
    wraps::save(write, name, version, wraps, true).await?;
    licenses::raise_counter(write, name).await
}

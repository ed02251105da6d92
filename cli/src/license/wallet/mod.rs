//! The buyer's side: proves to a registry which licences this user holds, and chooses among them.

mod release_keys;
mod secret;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use skillpkg_formats::project::{Link, Named};
use skillpkg_formats::protocol::license::{
    ADMISSION_PREFIX, Admission, License, LicenseState, SignInRequest,
};
use skillpkg_formats::{Digest, Error, PackageName, Reason, Result, Version};
use skillpkg_keys::{Identity, unverified_license};
use url::Url;

use self::secret::{Secret, SecretOrigin};
use super::keyring::{Held, Keyring};
use crate::base::net::is_loopback;
use crate::base::{Context, now, variable};
use crate::client::Registry;
use crate::project::Project;

/// What a command was given: the values of `--license`, and install links.
#[derive(Default)]
pub struct GivenLicenses {
    pub typed: Vec<String>,
    pub links: Vec<Link>,
}

pub struct Wallet {
    context: Context,
    given: GivenLicenses,
    /// The project's licensed packages, whose licences also open their dependencies.
    locked: BTreeSet<PackageName>,
    takes_no_seat: bool,
    sessions: Mutex<Sessions>,
    /// By blob.
    keys: Mutex<BTreeMap<Digest, Result<Identity>>>,
}

/// By registry and holder.
type Sessions = BTreeMap<(String, Digest), Session>;

#[derive(Clone)]
struct Session {
    secret: Secret,
    /// Empty if the registry does not know the secret.
    licenses: Vec<License>,
}

impl Wallet {
    pub fn new(project: &Project, given: GivenLicenses) -> Self {
        let is_licensed = |(_, skill): &Named| !skill.delivery().is_plain();
        let licensed = project.locked().filter(is_licensed);
        Self {
            context: project.context.clone(),
            given,
            locked: licensed.filter_map(|(id, _)| id.package().ok()).collect(),
            takes_no_seat: project.is_dry_run,
            sessions: Mutex::default(),
            keys: Mutex::default(),
        }
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().expect("no thread panics")
    }

    /// The secrets that were given for this command, and the kept ones that are `wanted`.
    /// Reading one may ask for a passphrase, so those that `is_known` are passed over.
    fn secrets(
        &self,
        registry: &str,
        wanted: impl Fn(&Held) -> bool,
        is_known: impl Fn(&str) -> bool,
    ) -> Result<Vec<Secret>> {
        let (context, GivenLicenses { typed, links }) = (&self.context, &self.given);
        let mut secrets = Vec::new();
        for link in links.iter().filter(|link| !is_known(&link.code)) {
            secrets.push(Secret::of_link(link, SecretOrigin::Typed)?);
        }
        for text in typed.iter().filter(|text| !is_known(text)) {
            secrets.extend(Secret::read(context, text, SecretOrigin::Typed)?);
        }
        let listed = variable("SKILLPKG_LICENSE").unwrap_or_default();
        for text in listed.split(',') {
            if !text.trim().is_empty() && !is_known(text) {
                secrets.extend(Secret::read(context, text, SecretOrigin::Environment)?);
            }
        }
        for held in context.home.load::<Keyring>()?.held {
            if held.registry == registry && wanted(&held) && !is_known(&held.secret) {
                match Secret::read(context, &held.secret, SecretOrigin::Keyring) {
                    Ok(kept) => secrets.extend(kept.into_iter().map(|secret| Secret {
                        registry: Some(held.registry.clone()),
                        ..secret
                    })),
                    // A key file that has since been moved must not stand in the way of the others.
                    Err(error) => context.ui.warn(error),
                }
            }
        }
        Ok(secrets)
    }

    /// Gets download tokens for the licences that may matter to `names`, or with `None` for all.
    pub fn sign_in(&self, registry: &Registry, names: Option<&[&PackageName]>) -> Result<()> {
        let matters = |license: &License| {
            names.is_none_or(|names| names.contains(&&license.package))
                || self.locked.contains(&license.package)
        };
        let is_signed_in = |text: &str| {
            (self.sessions().iter())
                .any(|((at, _), session)| at == registry.key() && session.secret.text == text)
        };
        let wanted = |held: &Held| held.licenses.iter().any(matters);
        let mut secrets = self.secrets(registry.key(), wanted, is_signed_in)?;
        // A link's code is for the link's registry, by that address or by one that the user has named.
        secrets.retain(|secret| secret.registry.is_none() || secret.may_go_to(registry));
        let key = |secret: &Secret| (registry.key().to_owned(), secret.identity.holder());
        let mut seen: BTreeSet<_> = self.sessions().keys().cloned().collect();
        secrets.retain(|secret| seen.insert(key(secret)));
        if secrets.is_empty() {
            return Ok(());
        }
        let holders = secrets.iter().map(|s| s.identity.holder()).collect();
        let request = SignInRequest { holders };
        let reply = registry.connect()?.sign_in_with_licenses(&request)?;
        for secret in secrets {
            let licenses = match reply.admissions.get(&secret.identity.holder()) {
                Some(sealed) => admit(registry, &secret, sealed)?,
                None => Vec::new(),
            };
            let session = Session { secret, licenses };
            self.sessions().insert(key(&session.secret), session);
        }
        Ok(())
    }

    /// The licences that registries have confirmed in this command, each with its registry.
    pub fn licenses(&self) -> Vec<(String, License)> {
        let mut all = Vec::new();
        for ((registry, _), Session { licenses, .. }) in self.sessions().iter() {
            all.extend(licenses.iter().map(|one| (registry.clone(), one.clone())));
        }
        all
    }

    /// The licence that opens a release, or the nearest miss. `None` if there is none for the package.
    /// Any registry can confirm a licence for any name, so only the one that serves the package counts.
    fn choose(
        &self,
        registry: &Registry,
        name: &PackageName,
        version: &Version,
    ) -> Option<Result<(Session, License)>> {
        let sessions = self.sessions();
        let held = (sessions.iter().filter(|((at, _), _)| at == registry.key()))
            .flat_map(|(_, session)| session.licenses.iter().map(move |one| (session, one)));
        let rank = |(session, license): &(&Session, &License)| {
            let is_refused = license.check(version, now()).is_err();
            let has_ended = license.standing(now()) != LicenseState::Active;
            (is_refused, has_ended, session.secret.origin)
        };
        let for_package = held.filter(|(_, license)| license.package == *name);
        let (session, license) = for_package.min_by_key(rank)?;
        let checked = license.check(version, now());
        Some(checked.map(|()| (session.clone(), license.clone())))
    }

    /// Why a release is passed over: the user has an active licence, and it does not reach that far.
    pub fn range_refusal(
        &self,
        registry: &Registry,
        name: &PackageName,
        version: &Version,
    ) -> Option<Error> {
        let error = self.choose(registry, name, version)?.err()?;
        (error.reason == Reason::LicenseRange).then_some(error)
    }

    /// What is wrong with the user's licences, if that may be why `name` is out of reach.
    pub fn explain(&self, registry: &Registry, name: &PackageName) -> Option<Error> {
        if let Some(chosen) = self.choose(registry, name, &Version::new(0, 0, 0)) {
            let error = chosen.err()?;
            return (error.reason != Reason::LicenseRange).then_some(error);
        }
        let sessions = self.sessions();
        let given = sessions
            .values()
            .filter(|session| session.secret.origin != SecretOrigin::Keyring)
            .max_by_key(|session| session.licenses.len())?;
        Some(match given.licenses.first() {
            Some(License { package, .. }) => Reason::LicenseOtherPackage.error(
                format!("that licence is for `{package}`, and does not open `{name}`"),
                "Use the code that came with this skill.",
            ),
            None => Reason::LicenseUnknown.error(
                format!("the registry of `{name}` has no licence with that code or key"),
                "Check that it is the registry that the publisher named; their install link has it.",
            ),
        })
    }
}

/// Takes the download token from an admission, and gives its licences.
fn admit(registry: &Registry, secret: &Secret, sealed: &str) -> Result<Vec<License>> {
    let opened = secret.identity.unwrap(sealed)?;
    let json = opened.strip_prefix(ADMISSION_PREFIX.as_bytes());
    let Some(admission) = json.and_then(|json| serde_json::from_slice::<Admission>(json).ok())
    else {
        return Err(Reason::InvalidCiphertext.error(
            format!("{registry} asked to have something other than a download token decrypted"),
            "Nothing was sent. Tell the publisher.",
        ));
    };
    // A registry that the user has not named could have passed on the real one's challenge, to keep
    // the token that answers it.
    if !secret.may_go_to(registry) && !is_same_address(&admission.registry, registry.key()) {
        return Err(Reason::LicenseRelayed.error(
            format!("you have not named {registry} for this licence, and its answer does not show that it is the licence's own"),
            "It got no token. Use the licence's install link in place of its code, or name the seller's registry with `--registry` or `SKILLPKG_REGISTRY`.",
        ));
    }
    let licenses = admission.licenses.iter().map(unverified_license);
    let licenses = licenses.collect::<Result<_>>()?;
    registry.add_license_token(admission.token);
    Ok(licenses)
}

fn is_same_address(one: &str, other: &str) -> bool {
    let (Ok(one), Ok(other)) = (Url::parse(one), Url::parse(other)) else {
        return false;
    };
    one.origin() == other.origin()
        || (is_loopback(&one) && is_loopback(&other) && one.port() == other.port())
}

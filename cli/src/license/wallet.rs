//! The buyer's side: proves to a registry which licences this user holds, and gets release keys with them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use axum::http::Method;
use serde::{Deserialize, Serialize};
use skillpkg_formats::license::{
    ADMISSION_PREFIX, Admission, ENVIRONMENT_SEAT, KeyReply, KeyRequest, License, SignInReply,
    SignInRequest, Standing, needed,
};
use skillpkg_formats::statement::ReleaseClaims;
use skillpkg_formats::{Digest, Error, IoContext, PackageName, Result, Version};
use skillpkg_keys::{Identity, OwnerChain, new_license_id, unverified_license};

use super::keyring::{Held, Keyring, read_secret};
use super::now;
use crate::context::{Context, variable};
use crate::disk::{self, Worth};
use crate::source::Cache;
use crate::source::registry::Registry;
use crate::trust::{ARCHIVES, signing_key};

/// How long a release still opens when its registry cannot be asked.
const GRACE_SECONDS: i64 = 72 * 3600;
/// The failures that say nothing of a licence.
const UNANSWERED: [&str; 7] = [
    "offline",
    "network",
    "timeout",
    "bad_registry_reply",
    "rate_limited",
    "storage",
    "unavailable",
];

pub struct Wallet<'a> {
    context: &'a Context<'a>,
    /// From `--license` and install links.
    pub typed: Vec<String>,
    /// The project's licensed packages, whose licences also open their dependencies.
    pub locked: BTreeSet<PackageName>,
    sessions: Mutex<Sessions>,
    keys: Mutex<BTreeMap<Digest, Result<Identity>>>,
}

/// By registry and holder.
type Sessions = BTreeMap<(String, Digest), Session>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Typed,
    Environment,
    Keyring,
}

#[derive(Clone)]
struct Secret {
    identity: Identity,
    text: String,
    origin: Origin,
}

#[derive(Clone)]
struct Session {
    secret: Secret,
    /// Empty if the registry does not know the secret.
    licenses: Vec<License>,
}

/// A wrap in the cache, which only its holder can open.
#[derive(Serialize, Deserialize)]
struct CachedWrap {
    wrap: String,
    usable_until: i64,
}

impl<'a> Wallet<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            typed: Vec::new(),
            locked: BTreeSet::new(),
            sessions: Mutex::default(),
            keys: Mutex::default(),
        }
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().expect("no thread panics")
    }

    /// The secrets that were given for this command, and the kept ones, with their licences, that `is_relevant`.
    fn secrets(
        &self,
        registry: &str,
        is_relevant: impl Fn(&str, Option<&[License]>) -> bool,
    ) -> Result<Vec<Secret>> {
        let environment = variable("SKILLPKG_LICENSE").unwrap_or_default();
        let environment = environment
            .split(',')
            .filter(|text| !text.trim().is_empty())
            .map(|text| (text, Origin::Environment));
        let given = self
            .typed
            .iter()
            .map(|text| (text.as_str(), Origin::Typed))
            .chain(environment)
            .filter(|(text, _)| is_relevant(text, None));
        let read = |(text, origin)| -> Result<Vec<Secret>> {
            let (identities, text) = read_secret(self.context, text)?;
            let secret = |identity| Secret {
                identity,
                text: text.clone(),
                origin,
            };
            Ok(identities.into_iter().map(secret).collect())
        };
        let mut secrets = given.map(read).collect::<Result<Vec<_>>>()?.concat();
        for held in self
            .context
            .home
            .load::<Keyring>()?
            .held
            .iter()
            .filter(|held| {
                held.registry == registry && is_relevant(&held.secret, Some(&held.licenses))
            })
        {
            // A key file that has since been moved must not stand in the way of the others.
            secrets.extend(
                read((&held.secret, Origin::Keyring))
                    .inspect_err(|error| self.context.ui.warn(error))
                    .unwrap_or_default(),
            );
        }
        Ok(secrets)
    }

    /// Gets download tokens for the licences that may matter to `names`, or with `None` for all.
    pub fn sign_in(&self, registry: &Registry, names: Option<&[&PackageName]>) -> Result<()> {
        let key = |secret: &Secret| (registry.key().to_owned(), secret.identity.holder());
        let matters = |license: &License| {
            names.is_none_or(|names| names.contains(&&license.package))
                || self.locked.contains(&license.package)
        };
        let mut secrets = self.secrets(registry.key(), |text, licenses| {
            let is_it = |((at, _), session): (&(String, Digest), &Session)| {
                at == registry.key() && session.secret.text == text
            };
            !self.sessions().iter().any(is_it)
                && licenses.is_none_or(|held| held.iter().any(matters))
        })?;
        let mut seen = BTreeSet::new();
        secrets.retain(|secret| {
            !self.sessions().contains_key(&key(secret)) && seen.insert(key(secret))
        });
        if secrets.is_empty() {
            return Ok(());
        }
        let request = SignInRequest {
            holders: secrets
                .iter()
                .map(|secret| secret.identity.holder())
                .collect(),
        };
        let reply: SignInReply = registry.call(Method::POST, "/v1/licensing/sign-in", &request)?;
        for secret in secrets {
            let mut licenses = Vec::new();
            if let Some(sealed) = reply.admissions.get(&secret.identity.holder()) {
                let opened = secret.identity.unwrap(sealed)?;
                let admission = opened
                    .strip_prefix(ADMISSION_PREFIX.as_bytes())
                    .and_then(|json| serde_json::from_slice::<Admission>(json).ok());
                let admission = admission.ok_or_else(|| {
                    Error::integrity("invalid_ciphertext", format!("{registry} asked to have something other than a download token decrypted"), "Nothing was sent. Tell the publisher.")
                })?;
                licenses = admission
                    .licenses
                    .iter()
                    .map(unverified_license)
                    .collect::<Result<_>>()?;
                registry.add_license_token(admission.token);
            }
            self.sessions()
                .insert(key(&secret), Session { secret, licenses });
        }
        Ok(())
    }

    /// The licences that registries have confirmed in this command, each with its registry.
    pub fn licenses(&self) -> Vec<(String, License)> {
        let sessions = self.sessions();
        let all = sessions.iter().flat_map(|((registry, _), session)| {
            session
                .licenses
                .iter()
                .map(|license| (registry.clone(), license.clone()))
        });
        all.collect()
    }

    /// The licence that opens a release, or the nearest miss. `None` if there is none for the package.
    fn choose(&self, name: &PackageName, version: &Version) -> Option<Result<(Secret, License)>> {
        let sessions = self.sessions();
        let held = sessions.values().flat_map(|session| {
            session
                .licenses
                .iter()
                .map(move |license| (&session.secret, license))
        });
        let rank = |(secret, license): &(&Secret, &License)| {
            (
                license.check(version, now()).is_err(),
                license.standing(now()) != Standing::Active,
                secret.origin as u8,
            )
        };
        let (secret, license) = held
            .filter(|(_, license)| license.package == *name)
            .min_by_key(rank)?;
        Some(
            license
                .check(version, now())
                .map(|()| (secret.clone(), license.clone())),
        )
    }

    /// Why a release is passed over: the user has an active licence, and it does not reach that far.
    pub fn range_refusal(&self, name: &PackageName, version: &Version) -> Option<Error> {
        self.choose(name, version)?
            .err()
            .filter(|error| error.reason == "license_range")
    }

    /// What is wrong with the user's licences, if that may be why `name` is out of reach.
    pub fn explain(&self, name: &PackageName) -> Option<Error> {
        if let Some(chosen) = self.choose(name, &Version::new(0, 0, 0)) {
            return chosen.err().filter(|error| error.reason != "license_range");
        }
        let sessions = self.sessions();
        let given = sessions
            .values()
            .filter(|session| session.secret.origin != Origin::Keyring);
        Some(
            match given
                .max_by_key(|session| session.licenses.len())?
                .licenses
                .first()
            {
                Some(other) => Error::new(
                    "license_other_package",
                    format!(
                        "that licence is for `{}`, and does not open `{name}`",
                        other.package
                    ),
                    "Use the code that came with this skill.",
                ),
                None => Error::new(
                    "license_unknown",
                    format!("the registry of `{name}` has no licence with that code or key"),
                    "Check that it is the registry that the publisher named; their install link has it.",
                ),
            },
        )
    }

    /// The key that decrypts a release. For a buyer this takes, or renews, a seat.
    pub fn release_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        chain: &OwnerChain,
    ) -> Result<Identity> {
        if let Some(known) = self
            .keys
            .lock()
            .expect("no thread panics")
            .get(&claims.blob)
        {
            return known.clone();
        }
        let key = match self.ask_for_key(registry, claims, chain) {
            Err(error) if UNANSWERED.contains(&&*error.reason) => {
                self.cached_key(registry, claims, error)
            }
            Err(error) => {
                let _ = std::fs::remove_file(Cache::new(&self.context.home).wrap(claims.blob));
                Err(error)
            }
            key => key,
        };
        self.keys
            .lock()
            .expect("no thread panics")
            .insert(claims.blob, key.clone());
        key
    }

    fn ask_for_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        chain: &OwnerChain,
    ) -> Result<Identity> {
        let (name, expected) = (
            &claims.name,
            claims.licensed.as_ref().and_then(|licensed| licensed.key),
        );
        self.sign_in(registry, Some(&[name]))?;
        let ask = |identity: &Identity, seat: String| {
            let request = KeyRequest {
                name: name.clone(),
                version: claims.version.clone(),
                holder: identity.holder(),
                seat,
            };
            let KeyReply { wrap } = registry.call(Method::POST, "/v1/licensing/key", &request)?;
            Ok::<_, Error>((identity.unwrap_key(&wrap, expected)?, wrap))
        };
        let (secret, license) = match self.choose(name, &claims.version) {
            Some(Ok(chosen)) => chosen,
            refusal => {
                let as_owner = signing_key::find(self.context)
                    .ok()
                    .flatten()
                    .and_then(|key| key.identity_in(chain));
                return match as_owner {
                    Some(identity) => Ok(ask(&identity, ENVIRONMENT_SEAT.to_owned())?.0),
                    None => Err(refusal
                        .and_then(Result::err)
                        .or_else(|| self.explain(name))
                        .unwrap_or_else(|| needed(name))),
                };
            }
        };
        let licenses = self.sessions()[&(registry.key().to_owned(), secret.identity.holder())]
            .licenses
            .clone();
        let (key, wrap) = ask(
            &secret.identity,
            self.keep(registry.key(), &secret, licenses, claims)?,
        )?;
        let cached = CachedWrap {
            wrap,
            usable_until: license
                .expires
                .unwrap_or(i64::MAX)
                .min(now() + GRACE_SECONDS),
        };
        disk::replace(
            &Cache::new(&self.context.home).wrap(claims.blob),
            serde_json::to_vec(&cached).expect("it is JSON"),
            Worth::Disposable,
        )?;
        Ok(key)
    }

    fn cached_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        unreachable: Error,
    ) -> Result<Identity> {
        let cached = std::fs::read(Cache::new(&self.context.home).wrap(claims.blob))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<CachedWrap>(&bytes).ok());
        let Some(cached) = cached else {
            return Err(unreachable);
        };
        if cached.usable_until <= now() {
            return Err(Error::new(
                "license_unconfirmed",
                format!(
                    "the licence for `{}` has expired, or could not be confirmed for 72 hours: {unreachable}",
                    claims.name
                ),
                format!("Try again when {registry} can be reached."),
            ));
        }
        let secrets = self.secrets(registry.key(), |_, held| {
            held.is_none_or(|held| held.iter().any(|license| license.package == claims.name))
        })?;
        let expected = claims.licensed.as_ref().and_then(|licensed| licensed.key);
        secrets
            .iter()
            .find_map(|secret| secret.identity.unwrap_key(&cached.wrap, expected).ok())
            .ok_or(unreachable)
    }

    /// The key that an archive from `pack --to` is encrypted to.
    pub fn archive_key(&self, archive: &Path, claims: &ReleaseClaims) -> Result<Identity> {
        let opens = |identity: &Identity| {
            Ok::<_, Error>(
                identity
                    .decrypt(std::io::BufReader::new(
                        std::fs::File::open(archive).cannot("open", archive)?,
                    ))
                    .is_ok(),
            )
        };
        let secrets = self.secrets(ARCHIVES, |_, _| true)?;
        for secret in &secrets {
            if opens(&secret.identity)? {
                return self
                    .keep(ARCHIVES, secret, Vec::new(), claims)
                    .map(|_| secret.identity.clone());
            }
        }
        match signing_key::find(self.context).ok().flatten() {
            Some(own) if opens(own.identity())? => Ok(own.identity().clone()),
            _ => Err(Error::new(
                "license_needed",
                format!(
                    "`{}` is encrypted, and not to {}",
                    claims.name,
                    if secrets.is_empty() {
                        "any key on this machine"
                    } else {
                        "that key"
                    }
                ),
                "Pass the private key that it was made for, as in `--license ~/.ssh/id_ed25519`.",
            )),
        }
    }

    /// Keeps a secret for later commands, unless it is the environment's, and gives the seat to use.
    fn keep(
        &self,
        registry: &str,
        secret: &Secret,
        licenses: Vec<License>,
        claims: &ReleaseClaims,
    ) -> Result<String> {
        let held = (secret.origin != Origin::Environment).then(|| Held {
            registry: registry.to_owned(),
            secret: secret.text.clone(),
            licenses,
        });
        let seat = |keyring: &Keyring| {
            if held.is_some() {
                keyring.seat.clone()
            } else {
                ENVIRONMENT_SEAT.to_owned()
            }
        };
        let keyring: Keyring = self.context.home.load()?;
        if keyring.opened.contains(&claims.tree)
            && held.as_ref().is_none_or(|held| keyring.held.contains(held))
        {
            return Ok(seat(&keyring));
        }
        self.context.home.update(|keyring: &mut Keyring| {
            if keyring.seat.is_empty() {
                keyring.seat = new_license_id().as_str().replace("lic", "seat");
            }
            keyring.held.retain(|other| {
                held.as_ref().is_none_or(|held| {
                    (&other.registry, &other.secret) != (&held.registry, &held.secret)
                })
            });
            keyring.held.extend(held.clone());
            keyring.opened.insert(claims.tree);
            Ok(seat(keyring))
        })
    }
}

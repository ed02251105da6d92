//! Gets the key that decrypts a release: from its registry, from the cache, or from the user.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};
use skillpkg_formats::protocol::ReleaseClaims;
use skillpkg_formats::protocol::license::{
    ENVIRONMENT_SEAT, KeyReply, KeyRequest, License, needed,
};
use skillpkg_formats::{Error, IoContext, Reason, Result};
use skillpkg_keys::{Identity, OwnerChain, SigningKey};

use super::secret::{Secret, SecretOrigin};
use super::{Session, Wallet};
use crate::base::{WriteMode, disk, now};
use crate::client::Registry;
use crate::license::keyring::{Held, Keyring};
use crate::trust::{ARCHIVES, signing_key};

/// How long a release still opens when its registry cannot be asked.
const GRACE_SECONDS: i64 = 72 * 3600;

/// A wrap in the cache, which only its holder can open.
#[derive(Serialize, Deserialize)]
struct CachedWrap {
    wrap: String,
    usable_until: i64,
}

impl Wallet {
    /// The key that decrypts a release. For a buyer this takes, or renews, a seat.
    pub fn release_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        chain: &OwnerChain,
    ) -> Result<Identity> {
        let keys = || self.keys.lock().expect("no thread panics");
        if let Some(known) = keys().get(&claims.blob) {
            return known.clone();
        }
        let key = match self.ask_for_key(registry, claims, chain) {
            Err(error) if error.reason.is_license_refusal() => {
                let _ = fs::remove_file(self.context.cache.wrap(claims.blob));
                Err(error)
            }
            Err(error) if !matches!(error.reason, Reason::PolicySource | Reason::SeatNeeded) => {
                self.cached_key(registry, claims, error)
            }
            outcome => outcome,
        };
        keys().insert(claims.blob, key.clone());
        key
    }

    fn ask_for_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        chain: &OwnerChain,
    ) -> Result<Identity> {
        let name = &claims.name;
        self.sign_in(registry, Some(&[name]))?;
        let ask = |identity: &Identity, seat: &str| {
            let request = KeyRequest {
                name: name.clone(),
                version: claims.version.clone(),
                holder: identity.holder(),
                seat: seat.to_owned(),
            };
            let KeyReply { wrap } = registry.connect()?.release_key(&request)?;
            Ok::<_, Error>((identity.unwrap_key(&wrap, claims.key())?, wrap))
        };
        let (Session { secret, licenses }, license) =
            match self.choose(registry, name, &claims.version) {
                Some(Ok(chosen)) => chosen,
                refusal => {
                    // An owner needs no licence.
                    if let Some(owner) = self.own_key().and_then(|key| chain.identity_of(&key)) {
                        return Ok(ask(&owner, ENVIRONMENT_SEAT)?.0);
                    }
                    let why = refusal
                        .and_then(Result::err)
                        .or_else(|| self.explain(registry, name));
                    return Err(why.unwrap_or_else(|| needed(name)));
                }
            };
        if secret.origin != SecretOrigin::Keyring && self.takes_no_seat {
            let message = format!(
                "opening `{name}` takes a seat of its licence, which a dry run does not do"
            );
            return Err(Reason::SeatNeeded.error(message, "Run the command without `--dry-run`."));
        }
        let seat = self.keep(registry.key(), &secret, licenses, claims)?;
        let (key, wrap) = ask(&secret.identity, &seat)?;
        let usable_until = (now() + GRACE_SECONDS).min(license.expires.unwrap_or(i64::MAX));
        let cached = serde_json::to_vec(&CachedWrap { wrap, usable_until }).expect("it is JSON");
        let path = self.context.cache.wrap(claims.blob);
        disk::replace(&path, cached, WriteMode::NoSync).map(|()| key)
    }

    fn cached_key(
        &self,
        registry: &Registry,
        claims: &ReleaseClaims,
        unreachable: Error,
    ) -> Result<Identity> {
        let name = &claims.name;
        let bytes = fs::read(self.context.cache.wrap(claims.blob)).unwrap_or_default();
        let Ok(CachedWrap { wrap, usable_until }) = serde_json::from_slice(&bytes) else {
            return Err(unreachable);
        };
        if usable_until <= now() {
            let why = "has expired, or could not be confirmed for 72 hours";
            return Err(Reason::LicenseUnconfirmed.error(
                format!("the licence for `{name}` {why}: {unreachable}"),
                format!("Try again when {registry} can be reached."),
            ));
        }
        let wanted = |held: &Held| held.licenses.iter().any(|one| one.package == *name);
        (self.secrets(registry.key(), wanted, |_| false)?.iter())
            .find_map(|secret| secret.identity.unwrap_key(&wrap, claims.key()).ok())
            .ok_or(unreachable)
    }

    /// The key that an archive from `pack --to` is encrypted to.
    pub fn archive_key(&self, archive: &Path, claims: &ReleaseClaims) -> Result<Identity> {
        let opens = |identity: &Identity| {
            let file = File::open(archive).cannot("open", archive);
            file.map(|file| identity.decrypt(BufReader::new(file)).is_ok())
        };
        let secrets = self.secrets(ARCHIVES, |_| true, |_| false)?;
        for secret in &secrets {
            if opens(&secret.identity)? {
                self.keep(ARCHIVES, secret, Vec::new(), claims)?;
                return Ok(secret.identity.clone());
            }
        }
        if let Some(own) = self.own_key()
            && opens(own.identity())?
        {
            return Ok(own.identity().clone());
        }
        let tried = match secrets.is_empty() {
            true => "any key on this machine",
            false => "that key",
        };
        Err(Reason::LicenseNeeded.error(
            format!("`{}` is encrypted, and not to {tried}", claims.name),
            "Pass the private key that it was made for, as in `--license ~/.ssh/id_ed25519`.",
        ))
    }

    /// Keeps a secret for later commands, unless it is the environment's, and gives the seat to use.
    fn keep(
        &self,
        registry: &str,
        secret: &Secret,
        licenses: Vec<License>,
        claims: &ReleaseClaims,
    ) -> Result<String> {
        let remember = |held| Keyring::remember(&self.context.home, claims.tree, held);
        match secret.origin {
            SecretOrigin::Environment => remember(None).map(|_| ENVIRONMENT_SEAT.to_owned()),
            SecretOrigin::Typed | SecretOrigin::Keyring => remember(Some(Held {
                registry: registry.to_owned(),
                secret: secret.text.clone(),
                licenses,
            })),
        }
    }

    fn own_key(&self) -> Option<SigningKey> {
        signing_key::find(&self.context).ok()?
    }
}

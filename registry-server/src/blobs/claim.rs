//! Keeps one registry's `gc` from deleting another's blobs, when both were given the same bucket and prefix.

use skillpkg_formats::{Digest, Reason, Result};

use super::{Blobs, Place};
use crate::db::{self, Actor, Db};

impl Blobs {
    /// Notes in the bucket that `db` has blobs there. Call it before storing any.
    pub async fn claim(&self, db: &Db) -> Result<()> {
        let Place::Bucket(bucket) = &self.place else {
            return Ok(());
        };
        let claim = async || bucket.claim(&identity(db).await?).await;
        self.claimed.get_or_try_init(claim).await.copied()
    }

    pub async fn require_unshared(&self, db: &Db) -> Result<()> {
        let Place::Bucket(bucket) = &self.place else {
            return Ok(());
        };
        let Some(claim) = bucket.other_claim(&identity(db).await?).await? else {
            return Ok(());
        };
        let message = "another registry's database also has blobs in this storage";
        let suggestion = format!(
            "Nothing was deleted. Check `--database` and `--storage`. If the other registry is gone, as after a restore, delete the object `{claim}`."
        );
        Err(Reason::WrongDatabase.error(message, suggestion))
    }
}

/// The same for all replicas of a database, and for no other. A backup does not hold it.
async fn identity(db: &Db) -> Result<String> {
    let mut secret = db::token_secret(&mut *db.read().await?).await?;
    if secret.is_none() {
        let mut write = db.write(Actor::default()).await?;
        db::ensure_token_secret(&mut write).await?;
        secret = db::token_secret(&mut write).await?;
        write.commit().await?;
    }
    let secret = secret.expect("it was just made");
    Ok(Digest::of(format!("registry {secret}")).hex()[..16].to_owned())
}

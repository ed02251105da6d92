//! The keys of an owner chain, and their roles.

use serde::{Deserialize, Serialize};
use skillpkg_formats::{Digest, Reason, Result, one_of_words};
use strum::{Display, VariantArray};

use crate::{PublicKey, SigningKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// Changes the keys, and does all that the other roles do.
    Owner,
    Publish,
    License,
}

impl Role {
    pub fn permits(self, needed: Self) -> bool {
        self == Self::Owner || self == needed
    }
}

one_of_words!(Role, "role");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub key: PublicKey,
    pub role: Role,
    /// The age recipient that licensed releases' keys are wrapped to.
    pub recipient: String,
}

impl SigningKey {
    /// This key's entry in an owner chain.
    pub fn member(&self, role: Role) -> Member {
        Member {
            key: self.public(),
            role,
            recipient: self.identity().recipient_text().to_owned(),
        }
    }
}

impl Member {
    /// Reads a public key line. `skillpkg key show` puts the age recipient in its comment;
    /// without one, the SSH key is its own recipient.
    pub fn from_line(line: &str, role: Role) -> Result<Self> {
        let key: PublicKey = line.trim_start_matches('\u{feff}').parse()?;
        let mut words = line.split_whitespace();
        let recipient = match words.find(|word| word.starts_with("age1pq1")) {
            Some(word) if word.parse::<age::pq::Recipient>().is_ok() => word.to_owned(),
            Some(_) => {
                let suggestion = "Pass the whole line, or a file that holds it.";
                let message = "the key's line was cut short or altered";
                return Err(Reason::InvalidKey.error(message, suggestion));
            }
            None => key.to_string(),
        };
        Ok(Self {
            key,
            role,
            recipient,
        })
    }

    /// What the registry files this key's wraps under.
    pub fn holder(&self) -> Digest {
        Digest::of(&self.recipient)
    }

    /// The line that its holder hands to an owner.
    pub fn to_line(&self) -> String {
        format!("{} {}", self.key, self.recipient)
    }
}

/// A key as a chain's document lists it. A role that a newer skillpkg wrote is kept, and grants nothing here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedKey {
    pub key: PublicKey,
    pub role: String,
    recipient: String,
}

impl ListedKey {
    pub(crate) fn member(&self) -> Option<Member> {
        // Not `parse`, which ignores case: only a role's exact name grants it.
        let is_named = |role: &&Role| role.to_string() == self.role;
        Some(Member {
            key: self.key,
            role: *Role::VARIANTS.iter().find(is_named)?,
            recipient: self.recipient.clone(),
        })
    }
}

impl From<Member> for ListedKey {
    fn from(member: Member) -> Self {
        Self {
            key: member.key,
            role: member.role.to_string(),
            recipient: member.recipient,
        }
    }
}

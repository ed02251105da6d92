//! Users, what their tokens allow, and their roles in scopes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Namespace, PackageName, Result};

checked_string! {
    /// A user of one registry. An email address is a valid name.
    UserName
}

impl FromStr for UserName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-+@".contains(c);
        let starts_well = text.starts_with(|c: char| c.is_ascii_alphanumeric());
        (starts_well && text.len() <= 128 && text.chars().all(allowed))
            .then(|| Self(text.to_ascii_lowercase()))
            .ok_or_else(|| {
                Error::new(
                    "invalid_name",
                    format!("`{text}` is not a valid user name"),
                    "Use at most 128 of a-z, 0-9 and `._-+@`, starting with a letter or digit.",
                )
            })
    }
}

/// An enum whose variants are written as words, each including those before it.
macro_rules! ladder {
    ($(#[$doc:meta])* $name:ident, $what:literal, $($(#[$about:meta])* $variant:ident = $word:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$about])* $variant),+
        }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(Self::WORDS[*self as usize])
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                match &*text.to_lowercase() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(Error::usage(
                        format!("`{text}` is not a {}", $what),
                        format!("Use one of: {}.", Self::WORDS.join(", ")),
                    )),
                }
            }
        }

        serde_as_text!($name);
    };
}

ladder! {
    /// How much of its user's authority a token carries.
    Right, "token right",
    Read = "read",
    /// Also yanks, deprecates and extends owner chains.
    Publish = "publish",
    /// Also manages tokens and members, and administers if its user does.
    Manage = "manage"
}

ladder! {
    /// A member's standing in a scope.
    ScopeRole, "scope role",
    Reader = "reader",
    Publisher = "publisher",
    Admin = "admin"
}

checked_string! {
    /// A whole `@scope`, or one package.
    Target
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Namespace::of_target(text).map(|_| Self(text.to_ascii_lowercase()))
    }
}

impl Target {
    pub fn covers(&self, name: &PackageName) -> bool {
        self.0 == name.as_str() || self.is_all_of(&name.namespace())
    }

    pub fn is_all_of(&self, namespace: &Namespace) -> bool {
        self.0 == namespace.as_str()
    }

    pub fn is_within(&self, namespace: &Namespace) -> bool {
        self.0.split('/').next() == Some(namespace.as_str())
    }
}

/// What a token allows, and until when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub right: Right,
    /// Empty for every package.
    #[serde(default)]
    pub packages: Vec<Target>,
    /// In Unix seconds.
    #[serde(default)]
    pub expires: Option<i64>,
}

impl Grant {
    pub fn unlimited(right: Right) -> Self {
        Self {
            right,
            packages: Vec::new(),
            expires: None,
        }
    }
}

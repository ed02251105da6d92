use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de;

/// Reads a `T` from text without copying it. For [`serde_as_text`].
#[doc(hidden)]
pub struct Parsing<T>(pub PhantomData<T>);

impl<T: FromStr<Err: Display>> de::Visitor<'_> for Parsing<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Serialises a type through its `Display` and `FromStr`, so that one constructor checks every input.
#[macro_export]
macro_rules! serde_as_text {
    ($type:ty) => {
        impl ::serde::Serialize for $type {
            fn serialize<S: ::serde::Serializer>(
                &self,
                serializer: S,
            ) -> ::std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> ::serde::Deserialize<'de> for $type {
            fn deserialize<D: ::serde::Deserializer<'de>>(
                deserializer: D,
            ) -> ::std::result::Result<Self, D::Error> {
                deserializer.deserialize_str($crate::Parsing(::std::marker::PhantomData))
            }
        }
    };
}

/// Declares a checked string. The caller writes its `FromStr`.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(&self.0)
            }
        }

        serde_as_text!($name);
    };
}

/// Reads an enum by the words that it displays as, in any letter case, and lists them for a mistake.
#[macro_export]
macro_rules! one_of_words {
    ($type:ty, $what:literal) => {
        impl ::std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                $crate::text::one_of(<Self as ::strum::VariantArray>::VARIANTS, text, $what)
            }
        }

        $crate::serde_as_text!($type);
    };
}

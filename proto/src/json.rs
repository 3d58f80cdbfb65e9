//! How fields look in JSON: enums as lower-case words, bytes as hex, and seeds as strings.

use std::marker::PhantomData;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Cause, CohortKind, Dimension, Reason, RefusalCode, Ruling, Standing, Status};

/// An enum whose values users see as words.
pub trait Worded: Copy + Into<i32> + TryFrom<i32> {
    /// The words, in the order of the values from 1.
    const WORDS: &'static [&'static str];

    /// Its word; empty if it is unspecified.
    fn word(self) -> &'static str {
        (self.into() as usize).checked_sub(1).map_or("", |index| Self::WORDS[index])
    }

    /// The value with this word, in any letter case.
    fn from_word(word: &str) -> Result<Self, String> {
        let found = (1..).zip(Self::WORDS).find(|(_, known)| known.eq_ignore_ascii_case(word));
        let value = found.and_then(|(number, _)| Self::try_from(number).ok());
        value.ok_or_else(|| format!("{word:?} is not one of {}", Self::WORDS.join(", ")))
    }
}

macro_rules! words {
    ($($type:ident: $($word:ident)*;)*) => {$(
        impl Worded for $type {
            const WORDS: &'static [&'static str] = &[$(stringify!($word)),*];
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.word())
            }
        }
    )*

        #[test]
        fn the_words_are_the_names_in_the_proto_files() {$(
            for (number, word) in (1..).zip($type::WORDS) {
                let name = $type::try_from(number).unwrap().as_str_name().to_lowercase();
                assert!(name.ends_with(&format!("_{word}")), "{name} is not {word}");
            }
            assert!($type::try_from($type::WORDS.len() as i32 + 1).is_err());
        )*}
    };
}

words! {
    Standing: loss draw win;
    Status: incomplete held settled void;
    Reason: unfinished abandoned unknown_build sim_fault nondeterministic shadow_disputed;
    Ruling: clean unverified desynced suspect cheated;
    Cause: state fact claim random_draw trace_entry setup frames_consumed off_by_one violation
        forged_claim peers;
    CohortKind: platform client_build mode;
    Dimension: game build mode platform client_build device os location carrier server_location hour day;
    RefusalCode: event_gap unavailable frame_gap bad_setup bad_event too_large conflict;
}

/// An enum field: its word, or null if it is unspecified.
pub(crate) struct Word<E>(PhantomData<E>);

impl<E: Worded> Word<E> {
    pub fn serialize<S: Serializer>(value: &i32, serializer: S) -> Result<S::Ok, S::Error> {
        E::try_from(*value).ok().map(E::word).filter(|word| !word.is_empty()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i32, D::Error> {
        let word = Option::<String>::deserialize(deserializer)?;
        word.map_or(Ok(0), |word| E::from_word(&word).map(E::into).map_err(D::Error::custom))
    }
}

pub(crate) mod hex_list {
    use super::*;

    #[derive(Deserialize)]
    struct Hex(#[serde(with = "hex")] Vec<u8>);

    pub fn serialize<S: Serializer>(list: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(list.iter().map(hex::encode))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<u8>>, D::Error> {
        Ok(Vec::<Hex>::deserialize(deserializer)?.into_iter().map(|hex| hex.0).collect())
    }
}

/// A 64-bit number as a string, since many JSON tools round numbers above 2⁵³.
pub(crate) mod exact {
    use super::*;

    pub fn serialize<S: Serializer>(value: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(value)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let number = match value.as_str() {
            Some(text) => text.trim().parse().ok(),
            None => value.as_u64().filter(|&number| number < 1 << 53),
        };
        number.ok_or_else(|| {
            D::Error::custom(format!(
                "{value} is not an exact 64-bit number: write it in decimal, in quotes, since JSON \
                 tools round larger numbers than 2^53"
            ))
        })
    }
}

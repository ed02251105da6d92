//! Flash cards: one-file executable skills.

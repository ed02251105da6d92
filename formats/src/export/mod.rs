//! Skills in other tools' formats.

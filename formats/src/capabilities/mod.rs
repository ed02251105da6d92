//! What a skill can do, computed from its files.

//! The author's and reviewer's commands.

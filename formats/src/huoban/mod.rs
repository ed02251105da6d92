//! Huoban documents.

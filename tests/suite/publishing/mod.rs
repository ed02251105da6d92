//! Reading, packing, signing and publishing skills.

mod corpus;
mod owners;
mod pack;
mod properties;
mod publish;
mod reading;

//! Reading, packing, signing and publishing skills.

mod corpus;
mod owners;
mod pack;
mod publish;
mod reading;

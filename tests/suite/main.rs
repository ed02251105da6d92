//! Tests of the real binary. Those that need a service or another program are `#[ignore]`d,
//! and `.ci/run` provides it and runs them.

mod authoring;
mod defaults;
mod docs;
mod faults;
mod hosting;
mod installing;
mod layers;
mod licensing;
mod projects;
mod publishing;
mod running;
mod snapshots;

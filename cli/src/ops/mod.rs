//! Whole use cases. Each returns a report that can be serialised, and prints only its progress and warnings.

pub mod accounts;
pub mod authoring;
pub mod doctor;
pub mod hosting;
mod link;
pub mod mcp;
pub mod publishing;
pub mod running;
pub mod using;

#[derive(clap::Args, Clone, Copy)]
pub struct WhichProject {
    /// Work on your own skills, which agents see in every project
    #[arg(short, long)]
    pub global: bool,
}

//! What the user allows a run: their options and their own config, and never a project's or a card's word.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use skillpkg_formats::limits::MIB;
use skillpkg_formats::package::card::Card;
use skillpkg_formats::protocol::execution::Limits;
use skillpkg_formats::{Error, HostRule, IoContext, Reason, Result};

use crate::base::{Context, words};
use crate::project;

const LARGEST: u64 = u32::MAX as u64;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Sandbox options")]
pub struct Options {
    /// Let it read this file or folder
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<String>,
    /// Let it read and change this file or folder
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<String>,
    /// Let it reach this host, besides those of `network_whitelist` in config.toml
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_net: Vec<HostRule>,
    /// Pass it this environment variable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_env: Vec<String>,
    /// Run it in this folder, which it may change, rather than in a temporary one
    #[arg(long, value_name = "PATH")]
    cwd: Option<String>,
    /// End it after this long [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=LARGEST))]
    timeout: Option<u64>,
    /// The memory that it may use [default: 2048]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(1..=LARGEST))]
    max_memory: Option<u64>,
    /// The processes and threads that it may have at once [default: 256]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=LARGEST))]
    max_processes: Option<u64>,
    /// How much it may print on each stream [default: 16]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(1..=LARGEST))]
    max_output: Option<u64>,
    /// Give it all your files and the network; the limits and the clean environment stay
    #[arg(long)]
    no_sandbox: bool,
}

/// Every path here is absolute, with links followed.
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub cwd: Option<PathBuf>,
    /// `--allow-read` and `--allow-write` as they were typed.
    pub typed_paths: Vec<String>,
    pub hosts: Vec<HostRule>,
    pub has_typed_hosts: bool,
    pub variables: BTreeMap<String, String>,
    pub limits: Limits,
    pub sandbox: bool,
    /// The caller's folder.
    pub here: PathBuf,
    pub home: PathBuf,
    /// The home folder, the project and skillpkg's own folders.
    pub closed: Vec<PathBuf>,
    context: Context,
}

impl Grants {
    pub fn new(context: &Context, options: &Options) -> Result<Self> {
        let home = &context.home;
        let resolve = |path: &String| {
            let remedy = "A granted path must exist: create it, or grant its folder.";
            let resolved = home.expand(path).canonicalize().cannot("open", path);
            resolved.map_err(|error| error.suggest(remedy))
        };
        let read = options.allow_read.iter().map(resolve);
        let write = options.allow_write.iter().chain(&options.cwd).map(resolve);
        let cwd = options.cwd.as_ref().map(resolve).transpose()?;
        if cwd.as_ref().is_some_and(|folder| !folder.is_dir()) {
            return Err(Reason::Usage.error("`--cwd` is not a folder", "Name a folder."));
        }

        let whitelist = &context.config.network_whitelist;
        let file = format!("`network_whitelist` in `{}`", home.config_file.display());
        let listed = whitelist.iter().map(|host| host.parse());
        let mut hosts = (listed.collect::<Result<Vec<_>>>()).map_err(|error| error.about(file))?;
        hosts.extend(options.allow_net.iter().cloned());
        hosts.retain(|_| !context.flags.offline);

        let variable = |name: &String| match std::env::var(name) {
            Ok(value) => Ok((name.clone(), value)),
            Err(_) => Err(Reason::Usage.error(
                "`--allow-env` names a variable that is not set",
                "Export the variable, and pass only its name.",
            )),
        };
        let (usual, bytes) = (Limits::default(), |mebibytes| mebibytes * MIB);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut closed = vec![project::locate(context, false)?];
        closed.extend([&home.user, &home.data, &home.cache].map(|path| real(path)));
        Ok(Self {
            read: read.collect::<Result<_>>()?,
            write: write.collect::<Result<_>>()?,
            cwd,
            typed_paths: [&options.allow_read[..], &options.allow_write].concat(),
            has_typed_hosts: !options.allow_net.is_empty() && !hosts.is_empty(),
            hosts,
            variables: (options.allow_env.iter().map(variable)).collect::<Result<_>>()?,
            limits: Limits {
                seconds: options.timeout.unwrap_or(usual.seconds),
                memory_bytes: options.max_memory.map_or(usual.memory_bytes, bytes),
                processes: options.max_processes.unwrap_or(usual.processes),
                output_bytes: options.max_output.map_or(usual.output_bytes, bytes),
            },
            sandbox: !options.no_sandbox,
            here: Path::new(".").canonicalize().cannot("open", ".")?,
            home: closed[1].clone(),
            closed,
            context: context.clone(),
        })
    }

    /// Whether an option has opened this path.
    pub fn opens(&self, path: &Path) -> bool {
        let mut granted = self.read.iter().chain(&self.write);
        !self.sandbox || granted.any(|folder| path.starts_with(folder))
    }

    /// Whether opening this folder would open the home folder, the project or skillpkg's own.
    pub fn would_expose(&self, folder: &Path) -> bool {
        self.closed.iter().any(|closed| closed.starts_with(folder))
    }

    pub fn require_hosts(&self, card: &Card) -> Result<()> {
        let asked = card.hosts.iter().map(|host| host.parse());
        let mut missing = asked.collect::<Result<Vec<HostRule>>>()?;
        missing.retain(|host| !host.is_met_by(&self.hosts));
        match missing.is_empty() || !(self.sandbox || self.context.flags.offline) {
            true => Ok(()),
            false => Err(self.refuse(&card.name, &missing)),
        }
    }

    /// Says which line opens these hosts.
    pub fn refuse(&self, skill: &str, hosts: &[HostRule]) -> Error {
        let hosts: Vec<String> = hosts.iter().map(ToString::to_string).collect();
        let wanted = format!("`{skill}` wants to reach {}", words::list(&hosts, 16));
        if self.context.flags.offline {
            let message = format!("{wanted}, and `--offline` forbids a request");
            return Reason::Offline.error(message, "Run it without `--offline`.");
        }
        let Context { config, home, .. } = &self.context;
        let all = toml::Value::from([&config.network_whitelist[..], &hosts].concat());
        let (hosts, file) = (hosts.join(","), home.config_file.display());
        let remedy = format!(
            "Pass `--allow-net {hosts}`, or put this line at the top of `{file}`:\n\
             network_whitelist = {all}"
        );
        Reason::NetworkDenied.error(format!("{wanted}, which you have not allowed"), remedy)
    }

    pub fn variables_for(&self, card: &Card) -> Result<BTreeMap<String, String>> {
        let missing = card.env.iter().filter(|n| !self.variables.contains_key(*n));
        match missing.cloned().collect::<Vec<_>>().join(",") {
            names if names.is_empty() => Ok(self.variables.clone()),
            names => Err(Reason::VariableDenied.error(
                format!("`{}` asks for environment variables: {names}", card.name),
                format!("If you trust it with them, pass `--allow-env {names}`."),
            )),
        }
    }
}

//! The built-in executor outside Linux: Seatbelt on macOS, and elsewhere only `--no-sandbox`.

use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use skillpkg_formats::Result;
use skillpkg_formats::protocol::execution::{Outcome, Process, Request};

use super::proxy::{self, Proxy};
use super::{cannot_confine, cannot_start, plain};
use crate::base::interrupt::Cancel;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// Where programs are installed.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/Cellar",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/opt",
    "/usr/local/share",
    "/usr/local/etc/ca-certificates",
    "/opt/homebrew/Cellar",
    "/opt/homebrew/bin",
    "/opt/homebrew/lib",
    "/opt/homebrew/opt",
    "/opt/homebrew/share",
    "/opt/homebrew/etc/ca-certificates",
    "/nix/store",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Applications/Xcode.app",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
];

const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec* process-fork sysctl-read file-read-metadata file-map-executable ipc-posix-sem*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/private/etc/ssl") (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"#;

pub fn execute(request: &Request, process: &Process, cancel: &Cancel) -> Result<Outcome> {
    let run = |command: &mut Command, arguments: &[String]| {
        command.args(arguments).current_dir(&process.cwd);
        command.envs(&process.environment);
        plain::run(command, (Vec::new(), process.stdin), request.limits, cancel)
    };
    if !request.sandbox {
        let program = &process.command[0];
        return run(Command::new(program).env_clear(), &process.command[1..])
            .map_err(|cause| cannot_start(program, cause));
    }
    if !cfg!(target_os = "macos") {
        return Err(cannot_confine("the sandbox needs Linux or macOS"));
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(cannot_confine)?;
    let address = listener.local_addr().map_err(cannot_confine)?;
    let proxy = Proxy::new(&request.hosts);
    let serving = Arc::downgrade(&proxy);
    std::thread::spawn(move || {
        while let (Ok((client, _)), Some(proxy)) = (listener.accept(), serving.upgrade()) {
            proxy.serve(client);
        }
    });
    let mut command = Command::new(SANDBOX_EXEC);
    command
        .env_clear()
        .envs(proxy::variables(address.port(), &request.hosts));
    command.args(profile_arguments(process, address.port()));
    let outcome = run(&mut command, &process.command);
    let denied_hosts = proxy.denied();
    // Wakes the listener, which then finds the proxy gone.
    drop(proxy);
    let _ = TcpStream::connect(address);
    let mut outcome = outcome.map_err(|why| cannot_confine(format!("`{SANDBOX_EXEC}`: {why}")))?;
    outcome.denied_hosts = denied_hosts;
    Ok(outcome)
}

/// A later rule overrides an earlier one. Paths go in as parameters, never as the profile's text.
fn profile_arguments(process: &Process, proxy_port: u16) -> Vec<OsString> {
    let system: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).collect();
    let holds_system = |closed: &&PathBuf| system.iter().any(|root| root.starts_with(closed));
    let closed = process.closed.iter().filter(|path| !holds_system(path));
    let (writable, readable) = (process.write.iter(), process.read.iter());
    let read_only = process.read_only_within_writable();
    let rules: [(&str, Vec<&PathBuf>); 5] = [
        ("allow file-read*", system.iter().collect()),
        ("deny file-read-data", closed.collect()),
        (
            "allow file-read* file-read-data file-write*",
            writable.collect(),
        ),
        ("allow file-read* file-read-data", readable.collect()),
        ("deny file-write*", read_only.collect()),
    ];
    let mut profile =
        format!("{BASE_PROFILE}(allow network-outbound (remote tcp \"localhost:{proxy_port}\"))\n");
    let mut arguments = Vec::new();
    for (rule, paths) in rules {
        for path in paths {
            let name = format!("PATH_{}", arguments.len());
            profile += &format!("({rule} (subpath (param \"{name}\")))\n");
            let mut definition = OsString::from(format!("-D{name}="));
            definition.push(path);
            arguments.push(definition);
        }
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_a_parameter_and_never_part_of_the_profile() {
        let odd = "/Users/me/\") (allow default";
        let process = Process {
            command: Vec::new(),
            environment: Default::default(),
            cwd: odd.into(),
            read: Vec::new(),
            write: vec![odd.into()],
            closed: Vec::new(),
            stdin: false,
            needs_hosts: false,
        };
        let arguments = profile_arguments(&process, 1);
        let [.., definition, _, profile, _] = &arguments[..] else {
            panic!("{arguments:?}");
        };
        assert!(definition.to_string_lossy().ends_with(odd));
        assert!(!profile.to_string_lossy().contains("allow default"));
    }
}

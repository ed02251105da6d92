//! What happens between `clone` and `execve`: the supervisor's life, and the script's confinement.
//!
//! These processes are copies of one that may have had other threads, whose locks stay locked in
//! the copy. So after [`spawn`] nothing here allocates or locks: the [`Plan`] holds it all.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use landlock::{ABI, Access, AccessFs};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{self, OFlags, RawDir};
use rustix::io;
use rustix::mount::{MountFlags, mount, mount_bind_recursive};
use rustix::net::{self, AddressFamily, SocketType};
use rustix::process::{
    self, Pid, Resource, Rlimit, Signal, WaitIdOptions, WaitOptions, WaitStatus,
};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use skillpkg_formats::protocol::execution::{Limits, Process, Request};

use super::report::{self, Report};
use super::{Mode, PROXY_PORT, files, filter, raw};
use crate::executor::{cannot_start, proxy};

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC;
/// The supervisor counts too, and one more lets the census see that the limit was passed.
const SPARE_PROCESSES: u64 = 2;
/// For the script's process, until it calls `execve`.
const STACK_BYTES: usize = 256 * 1024;
const KILLED: i32 = 128 + libc::SIGKILL;

pub struct Plan {
    mode: Mode,
    command: raw::Strings,
    environment: raw::Strings,
    cwd: CString,
    /// Each path, and whether it is read-only, in the order of mounting.
    mounts: Vec<(CString, bool)>,
    user_map: String,
    group_map: String,
    /// For a private `/dev/shm`, unless that would hide a granted path.
    shared_memory_size: Option<CString>,
    /// The Landlock ruleset and the seccomp filter.
    confinement: Option<(OwnedFd, Vec<libc::sock_filter>)>,
    limits: Limits,
}

impl Plan {
    pub fn new(request: &Request, process: &Process, mode: Mode) -> skillpkg_formats::Result<Self> {
        let invalid = |cause| cannot_start(&process.command[0], cause);
        let path = |path: &PathBuf| CString::new(path.as_os_str().as_bytes()).map_err(invalid);
        let mut environment = process.environment.clone();
        if mode == Mode::Namespaces {
            environment.extend(proxy::variables(PROXY_PORT, &request.hosts));
        }
        let environment = environment.iter().map(|(k, v)| format!("{k}={v}"));
        let writable = process.write.iter().map(|path| (path, false));
        let read_only = process.read_only_within_writable().map(|path| (path, true));
        let mut mounts: Vec<_> = writable.chain(read_only).collect();
        mounts.sort();
        let mounts = mounts.into_iter().map(|(at, mode)| Ok((path(at)?, mode)));
        let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
        let mut granted = process.read.iter().chain(&process.write);
        let shared_memory_size = (!granted.any(|path| path.starts_with("/dev/shm")))
            .then(|| CString::new(format!("size={}", request.limits.memory_bytes)));
        Ok(Self {
            mode,
            command: raw::Strings::new(process.command.iter().cloned()).map_err(invalid)?,
            environment: raw::Strings::new(environment).map_err(invalid)?,
            cwd: path(&process.cwd)?,
            mounts: mounts.collect::<skillpkg_formats::Result<_>>()?,
            user_map: format!("{user} {user} 1"),
            group_map: format!("{group} {group} 1"),
            shared_memory_size: shared_memory_size.transpose().map_err(invalid)?,
            confinement: match mode {
                Mode::Unconfined => None,
                _ => Some((files::ruleset(process, mode)?, filter::program(mode)?)),
            },
            limits: request.limits,
        })
    }
}

/// Starts the supervisor, whose first report says whether it could prepare.
pub fn spawn(plan: &Plan, streams: [BorrowedFd; 3], control: BorrowedFd) -> io::Result<Pid> {
    let is_isolated = plan.mode == Mode::Namespaces;
    let mut stack = Box::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    raw::fork(if is_isolated { NAMESPACES } else { 0 }, || {
        let ruleset = plan.confinement.as_ref().map(|(fd, _)| fd.as_fd());
        let Ok([control, ruleset]) = raw::keep_only(streams, [control, ruleset.unwrap_or(control)])
        else {
            return 1;
        };
        supervise(plan, control, ruleset, &mut stack).unwrap_or_else(|cause| {
            report::send(control, Report::CannotConfine(cause), None);
            1
        })
    })
}

fn supervise(
    plan: &Plan,
    control: BorrowedFd,
    ruleset: BorrowedFd,
    stack: &mut [MaybeUninit<u128>],
) -> io::Result<i32> {
    let child_ended = raw::receive_only_child_signals()?;
    // With no terminal, the script can neither read from the user's nor type into it.
    process::setsid()?;
    let listener = match plan.mode {
        Mode::Namespaces => Some(furnish_namespaces(plan, ruleset)?),
        _ => process::set_child_subreaper(Some(process::getpid())).map(|()| None)?,
    };
    report::send(control, Report::Ready, listener.as_ref().map(AsFd::as_fd));
    drop(listener);
    let script = raw::fork_to_execute(stack, || {
        let report = match confine(plan, control, ruleset) {
            Ok(()) => Report::CannotStart(raw::execute(&plan.command, &plan.environment)),
            Err(cause) => Report::CannotConfine(cause),
        };
        report::send(control, report, None);
        1
    })?;
    raw::close_streams();

    let code = wait_for(script, control, child_ended.as_fd());
    if plan.mode != Mode::Namespaces {
        end_descendants(script);
    }
    // In namespaces, the kernel ends whatever is left when this process exits.
    if process::wait(WaitOptions::NOHANG).is_err() {
        report::send(control, Report::Exited(code), None);
    }
    Ok(code)
}

/// Makes every mount read-only but the granted ones, and gives the proxy's socket.
fn furnish_namespaces(plan: &Plan, ruleset: BorrowedFd) -> io::Result<OwnedFd> {
    for (file, text) in [
        (c"/proc/self/setgroups", "deny"),
        (c"/proc/self/uid_map", &plan.user_map),
        (c"/proc/self/gid_map", &plan.group_map),
    ] {
        io::write(open(file, OFlags::WRONLY)?, text.as_bytes())?;
    }
    let plain = MountFlags::NOSUID | MountFlags::NODEV;
    mount(c"proc", c"/proc", c"proc", plain | MountFlags::NOEXEC, None)?;
    raw::set_read_only(c"/", true)?;
    raw::allow(ruleset, c"/proc", AccessFs::from_read(ABI::V1))?;
    // Python's multiprocessing needs this folder, and the system's own is shared with other programs.
    if let Some(size) = &plan.shared_memory_size
        && mount(c"shm", c"/dev/shm", c"tmpfs", plain, &**size).is_ok()
    {
        raw::allow(ruleset, c"/dev/shm", AccessFs::from_all(ABI::V1))?;
    }
    for (path, read_only) in &plan.mounts {
        mount_bind_recursive(&**path, &**path)?;
        raw::set_read_only(path, *read_only)?;
    }

    let listener = net::socket(AddressFamily::INET, SocketType::STREAM, None)?;
    raw::bring_up_loopback(listener.as_fd())?;
    let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, PROXY_PORT);
    net::bind(&listener, &address)?;
    net::listen(&listener, 128)?;
    Ok(listener)
}

fn confine(plan: &Plan, control: BorrowedFd, ruleset: BorrowedFd) -> io::Result<()> {
    raw::restore_signals();
    process::setpgid(None, None)?;
    process::chdir(&*plan.cwd)?;
    lower(Resource::Core, 0)?;
    // Unlike the limit on address space, this one spares runtimes that only reserve memory.
    lower(Resource::Data, plan.limits.memory_bytes)?;
    if plan.mode == Mode::Namespaces {
        // Elsewhere this would count all of the user's processes.
        lower(Resource::Nproc, plan.limits.processes + SPARE_PROCESSES)?;
    }
    let Some((_, filter)) = &plan.confinement else {
        return Ok(());
    };
    if plan.mode == Mode::Shared {
        // The rest of `/proc` shows other programs' arguments, and stays closed.
        let _ = raw::allow(ruleset, c"/proc/self", AccessFs::from_read(ABI::V1));
    }
    // Together these keep even root from regaining a capability through `execve`.
    let none = CapabilitySet::empty();
    let capabilities = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    thread::set_capabilities(None, capabilities)?;
    thread::set_no_new_privs(true)?;
    raw::restrict_files(ruleset)?;
    // A process can have one listener. If a container holds it, those calls just fail.
    if plan.mode == Mode::Shared
        && let Ok(requests) = raw::filter_calls_and_listen(filter)
    {
        report::send(control, Report::Ready, Some(requests.as_fd()));
        return Ok(());
    }
    raw::filter_calls(filter)
}

fn lower(resource: Resource, limit: u64) -> io::Result<()> {
    let present = process::getrlimit(resource).maximum;
    let limit = Some(present.map_or(limit, |present| present.min(limit)));
    let (current, maximum) = (limit, limit);
    process::setrlimit(resource, Rlimit { current, maximum })
}

/// Reaps children until the script exits or skillpkg hangs up.
fn wait_for(script: Pid, control: BorrowedFd, child_ended: BorrowedFd) -> i32 {
    loop {
        let mut watched =
            [control, child_ended].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        if poll(&mut watched, None).is_ok() && !watched[0].revents().is_empty() {
            return KILLED;
        }
        let _ = io::read(child_ended, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        let mut code = None;
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            code = code.or((pid == script).then(|| exit_code(status)));
        }
        if let Some(code) = code {
            return code;
        }
    }
}

pub fn exit_code(status: WaitStatus) -> i32 {
    let signalled = status.terminating_signal().map(|signal| 128 + signal);
    signalled.or(status.exit_status()).unwrap_or(1)
}

/// Ends the script's group, and then each process that left it, as its parent's death makes it ours.
fn end_descendants(script: Pid) {
    while process::wait(WaitOptions::NOHANG).is_ok() {
        let _ = process::kill_process_group(script, Signal::KILL);
        if kill_children() != Ok(true) {
            return;
        }
        let _ = process::wait(WaitOptions::empty());
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}

/// Says whether there were any.
fn kill_children() -> io::Result<bool> {
    let mut buffer = [MaybeUninit::uninit(); 8192];
    let mut entries = RawDir::new(open(c"/proc", OFlags::DIRECTORY)?, &mut buffer);
    let mut found = false;
    while let Some(entry) = entries.next() {
        let number = entry?.file_name().to_str().unwrap_or_default().parse().ok();
        // Only a child can be waited for, and its number stays its own until it is reaped.
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if let Some(pid) = number.and_then(Pid::from_raw)
            && process::waitid(process::WaitId::Pid(pid), peek).is_ok()
        {
            found |= process::kill_process(pid, Signal::KILL).is_ok();
        }
    }
    Ok(found)
}

fn open(path: &CStr, how: OFlags) -> io::Result<OwnedFd> {
    fs::open(path, how | OFlags::CLOEXEC, fs::Mode::empty())
}

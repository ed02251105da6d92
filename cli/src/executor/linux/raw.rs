//! The system calls that have no safe wrapper, or none that is free of allocation.

#![expect(unsafe_code, reason = "each call here goes straight to the kernel")]

use std::ffi::{CStr, CString, NulError, c_char, c_long, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use landlock::{AccessFs, BitFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

/// A list of strings in the form that `execve` takes.
pub struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    pub fn new(texts: impl Iterator<Item = String>) -> std::result::Result<Self, NulError> {
        let owned = texts.map(CString::new);
        let owned = owned.collect::<std::result::Result<Vec<_>, _>>()?;
        let pointers = owned.iter().map(|text| text.as_ptr());
        Ok(Self {
            pointers: pointers.chain([ptr::null()]).collect(),
            _owned: owned,
        })
    }
}

fn last_error() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}

fn checked(result: impl Into<c_long>) -> Result<i32> {
    match result.into() {
        ..0 => Err(last_error()),
        value => Ok(value as i32),
    }
}

/// Runs `child` in a copy of this process, which exits with what it returns.
/// `child` must not allocate or lock, since the copy lacks the threads that may hold those locks.
pub fn fork(namespaces: i32, child: impl FnOnce() -> i32) -> Result<Pid> {
    let (flags, none) = (c_long::from(namespaces | libc::SIGCHLD), 0 as c_long);
    // SAFETY: with no stack and no shared memory this is `fork`, less the C library's handlers.
    let pid = checked(unsafe { libc::syscall(libc::SYS_clone, flags, none, none, none, none) })?;
    // SAFETY: `_exit` runs none of the parent's destructors or handlers in the copy.
    Ok(Pid::from_raw(pid).unwrap_or_else(|| unsafe { libc::_exit(child()) }))
}

/// Runs `child` on `stack` in a process that shares our memory, which spares copying it.
/// We sleep until it exits or calls [`execute`]. Signals must be blocked, and `child` not allocate.
pub fn fork_to_execute<F: FnMut() -> i32>(
    stack: &mut [MaybeUninit<u128>],
    mut child: F,
) -> Result<Pid> {
    extern "C" fn enter<F: FnMut() -> i32>(child: *mut c_void) -> i32 {
        // SAFETY: this is the closure below, whose owner sleeps meanwhile.
        unsafe { (*child.cast::<F>())() }
    }
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let top = stack.as_mut_ptr_range().end.cast();
    // SAFETY: the stack is aligned and the child's alone, and only one of the two runs at a time.
    let pid = checked(unsafe { libc::clone(enter::<F>, top, flags, (&raw mut child).cast()) })?;
    Pid::from_raw(pid).ok_or(Errno::INVAL)
}

/// Returns only if it fails.
pub fn execute(command: &Strings, environment: &Strings) -> Errno {
    let (command, environment) = (&command.pointers, &environment.pointers);
    // SAFETY: both lists end in a null pointer, and their strings are alive.
    unsafe { libc::execve(command[0], command.as_ptr(), environment.as_ptr()) };
    last_error()
}

/// In a forked copy: makes `streams` the standard three, and closes all else but `others`,
/// which it returns under new numbers that `execve` closes.
pub fn keep_only(
    streams: [BorrowedFd; 3],
    others: [BorrowedFd; 2],
) -> Result<[BorrowedFd<'static>; 2]> {
    const KEPT: i32 = 5;
    let mut copies = [0; KEPT as usize];
    for (copy, original) in copies.iter_mut().zip(streams.iter().chain(&others)) {
        // SAFETY: this only adds a descriptor.
        *copy = checked(unsafe { libc::fcntl(original.as_raw_fd(), libc::F_DUPFD, KEPT) })?;
    }
    // SAFETY: the copy never again uses or drops the owners of the descriptors that are replaced
    // and closed here, and it leaves 3 and 4 open until it exits.
    unsafe {
        for (number, copy) in (0..).zip(copies) {
            let flags = if number > 2 { libc::O_CLOEXEC } else { 0 };
            checked(libc::dup3(copy, number, flags))?;
        }
        if libc::syscall(libc::SYS_close_range, KEPT, u32::MAX, 0) != 0 {
            // Before Linux 5.9.
            for number in KEPT..libc::sysconf(libc::_SC_OPEN_MAX) as i32 {
                libc::close(number);
            }
        }
        Ok([3, 4].map(|number| BorrowedFd::borrow_raw(number)))
    }
}

pub fn close_streams() {
    for number in 0..3 {
        // SAFETY: the supervisor, which alone calls this, never uses its standard streams.
        unsafe { libc::close(number) };
    }
}

/// Blocks every signal, and gives a descriptor that is readable when a child has ended.
pub fn receive_only_child_signals() -> Result<OwnedFd> {
    // SAFETY: a signal set is plain bits, and `signalfd` returns a descriptor with no other owner.
    unsafe {
        let mut set = zeroed();
        libc::sigfillset(&mut set);
        libc::sigprocmask(libc::SIG_SETMASK, &set, ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        checked(libc::signalfd(-1, &set, flags)).map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

/// Undoes the supervisor's mask, and Rust's ignoring of `SIGPIPE`, which `execve` would keep.
pub fn restore_signals() {
    // SAFETY: a signal set is plain bits, and no handler is installed.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &set, ptr::null_mut());
    }
}

/// Read-only applies to the mounts below too. Writable does not: some may be read-only for good.
pub fn set_read_only(mount: &CStr, read_only: bool) -> Result<()> {
    let (attr_set, attr_clr, flags) = match read_only {
        true => (libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE),
        false => (0, libc::MOUNT_ATTR_RDONLY, 0),
    };
    let attributes = libc::mount_attr {
        attr_set,
        attr_clr,
        propagation: libc::MS_PRIVATE as _,
        userns_fd: 0,
    };
    let (call, path) = (libc::SYS_mount_setattr, mount.as_ptr());
    let size = size_of_val(&attributes);
    // SAFETY: the kernel reads the path and `size` bytes of attributes, both alive.
    let result = unsafe { libc::syscall(call, libc::AT_FDCWD, path, flags, &attributes, size) };
    checked(result).map(drop)
}

pub fn bring_up_loopback(socket: BorrowedFd) -> Result<()> {
    // SAFETY: the request is plain bytes, and is the structure that this `ioctl` reads.
    unsafe {
        let mut request: libc::ifreq = zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as c_char, b'o' as c_char]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
        let result = libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request);
        checked(result).map(drop)
    }
}

/// Adds a Landlock rule for a folder that exists only in the child.
pub fn allow(ruleset: BorrowedFd, folder: &CStr, access: BitFlags<AccessFs>) -> Result<()> {
    /// `struct landlock_path_beneath_attr`.
    #[repr(C, packed)]
    struct PathBeneath(u64, i32);
    const PATH_BENEATH: i32 = 1;

    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let rule = PathBeneath(access.bits(), folder.as_raw_fd());
    let call = libc::SYS_landlock_add_rule;
    // SAFETY: the kernel reads one rule of the kind that is named.
    checked(unsafe { libc::syscall(call, ruleset.as_raw_fd(), PATH_BENEATH, &rule, 0) }).map(drop)
}

pub fn restrict_files(ruleset: BorrowedFd) -> Result<()> {
    let call = libc::SYS_landlock_restrict_self;
    // SAFETY: the call takes no pointer.
    checked(unsafe { libc::syscall(call, ruleset.as_raw_fd(), 0) }).map(drop)
}

pub fn filter_calls(filter: &[libc::sock_filter]) -> Result<()> {
    seccomp(filter, 0).map(drop)
}

/// Gives the descriptor on which the filter's notifications arrive.
pub fn filter_calls_and_listen(filter: &[libc::sock_filter]) -> Result<OwnedFd> {
    let listener = seccomp(filter, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?;
    // SAFETY: with that flag the result is a new descriptor with no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

fn seccomp(filter: &[libc::sock_filter], flags: libc::c_ulong) -> Result<i32> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    let operation = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel only reads the program, whose instructions are alive.
    checked(unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &program) })
}

//! Changes files' modes and times for a script that runs without namespaces.
//!
//! Landlock does not cover `chmod` or `utimensat`, and no read-only mount stops them there. So the
//! filter hands them to us, and we make the change ourselves if the file is one it may write.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::{Errno, Result};

use super::filter::FCHMODAT2;

/// Answers one waiting call.
#[expect(unsafe_code, reason = "no safe wrapper covers seccomp's notifications")]
pub fn answer(requests: &OwnedFd, writable: &[PathBuf]) {
    let requests = requests.as_raw_fd();
    // SAFETY: the structure is plain numbers, and the kernel wants them all zero.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: this request writes one `seccomp_notif`.
    if unsafe { libc::ioctl(requests, libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
        return;
    }
    let result = carry_out(&call, writable);
    let mut reply = libc::seccomp_notif_resp {
        id: call.id,
        val: 0,
        error: result.err().map_or(0, |cause| -cause.raw_os_error()),
        flags: 0,
    };
    // SAFETY: this request reads one `seccomp_notif_resp`.
    unsafe { libc::ioctl(requests, libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut reply) };
}

fn carry_out(call: &libc::seccomp_notif, writable: &[PathBuf]) -> Result<()> {
    let caller = Caller(PathBuf::from(format!("/proc/{}", call.pid)));
    let number = libc::c_long::from(call.data.nr);
    let [first, second, third, fourth, ..] = call.data.args;
    let (file, value) = match number {
        libc::SYS_fchmod => (caller.open(first, 0, 0)?, second),
        libc::SYS_fchmodat => (caller.open(first, second, 0)?, third),
        FCHMODAT2 | libc::SYS_utimensat => (caller.open(first, second, fourth)?, third),
        _ => (caller.open(libc::AT_FDCWD as u64, first, 0)?, second),
    };
    // Both the check and the change go through this descriptor, so the file cannot be swapped.
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    let path = fs::read_link(&handle).map_err(|_| Errno::PERM)?;
    if !writable.iter().any(|folder| path.starts_with(folder)) {
        return Err(Errno::PERM);
    }
    match number {
        libc::SYS_utimensat => {
            rustix::fs::utimensat(CWD, handle, &caller.times(value)?, AtFlags::empty())
        }
        _ => rustix::fs::chmod(handle, Mode::from_raw_mode(value as u32 & 0o1777)),
    }
}

/// A process's folder in `/proc`.
struct Caller(PathBuf);

impl Caller {
    /// The file that a folder's descriptor, the address of a path and `AT_` flags stand for.
    fn open(&self, folder: u64, path: u64, flags: u64) -> Result<OwnedFd> {
        let mut target = match folder as i32 {
            libc::AT_FDCWD => self.0.join("cwd"),
            descriptor => self.0.join(format!("fd/{descriptor}")),
        };
        let mut how = OFlags::PATH | OFlags::CLOEXEC;
        let mut buffer = [0; libc::PATH_MAX as usize];
        if path != 0 {
            self.read(path, &mut buffer)?;
        }
        let name = buffer.split(|byte| *byte == 0).next().unwrap_or_default();
        if !name.is_empty() {
            let name = Path::new(OsStr::from_bytes(name));
            target = match name.strip_prefix("/proc/self") {
                Ok(rest) => self.0.join(rest),
                Err(_) => target.join(name),
            };
            let stops_at_link = flags & libc::AT_SYMLINK_NOFOLLOW as u64 != 0;
            how.set(OFlags::NOFOLLOW, stops_at_link);
        }
        rustix::fs::open(target, how, Mode::empty())
    }

    fn times(&self, address: u64) -> Result<Timestamps> {
        let mut words = [0, UTIME_NOW, 0, UTIME_NOW].map(i64::to_ne_bytes);
        if address != 0 {
            self.read(address, words.as_flattened_mut())?;
        }
        let words = words.map(i64::from_ne_bytes);
        let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
        Ok(Timestamps {
            last_access: time(words[0], words[1]),
            last_modification: time(words[2], words[3]),
        })
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<usize> {
        let memory = File::open(self.0.join("mem")).map_err(|_| Errno::PERM)?;
        memory.read_at(buffer, address).map_err(|_| Errno::FAULT)
    }
}

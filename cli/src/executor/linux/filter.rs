//! The seccomp filter: the system calls that Landlock and namespaces leave too open.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, EACCES, ENOSYS,
    EOPNOTSUPP, EPERM, SECCOMP_RET_ALLOW as ALLOW, c_long, sock_filter,
};
use skillpkg_formats::Result;

use super::Mode;
use crate::executor::cannot_confine;

/// `AUDIT_ARCH_*`, for the processors whose calls are listed here.
const ARCHITECTURE: Option<u32> = cfg_select! {
    target_arch = "x86_64" => { Some(0xc000_003e) }
    target_arch = "aarch64" => { Some(0xc000_00b7) }
    _ => { None }
};

/// The first number after `mseal`. Later calls, and all of x32's, look as if the kernel lacks them.
const FIRST_UNKNOWN_CALL: u32 = 463;
/// Like every call since Linux 5.1, it has one number on all processors.
pub const FCHMODAT2: c_long = 452;

/// The user's key rings, the kernel's log, and large parts of the kernel that no script needs.
const PRIVILEGED: &[c_long] = &[
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_keyctl,
    libc::SYS_open_by_handle_at,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_unshare,
    libc::SYS_userfaultfd,
];
/// A filter cannot see what these ask for. Programs fall back to calls that it can.
const OPAQUE: &[c_long] = &[libc::SYS_clone3, libc::SYS_io_uring_setup];

/// Without namespaces: other processes' memory and queues, and files' owners.
const SHARED: &[c_long] = &[
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
];
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    libc::SYS_fremovexattr,
    libc::SYS_fsetxattr,
    libc::SYS_lremovexattr,
    libc::SYS_lsetxattr,
    libc::SYS_removexattr,
    libc::SYS_setxattr,
];
/// The calls that [`super::attributes`] carries out on the script's behalf.
const MODES_AND_TIMES: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
];
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
const SOCKET_TYPE_MASK: u32 = 0xf;

/// Argument, mask, and the value that the masked argument must have.
type Condition = (u32, u32, u32);

pub fn program(mode: Mode) -> Result<Vec<sock_filter>> {
    let architecture = ARCHITECTURE
        .ok_or_else(|| cannot_confine("the sandbox needs an x86-64 or ARM64 processor"))?;
    let mut filter = Filter(vec![
        load(4),
        jump(BPF_JEQ, architecture, 1, 0),
        give(refuse(ENOSYS)),
        load(0),
        jump(BPF_JGE, FIRST_UNKNOWN_CALL, 0, 1),
        give(refuse(ENOSYS)),
    ]);
    let is = |argument, value: i32| (argument, u32::MAX, value as u32);
    let has_type = |kind: i32| (1, SOCKET_TYPE_MASK, kind as u32);

    filter.always(PRIVILEGED, refuse(EPERM));
    filter.always(OPAQUE, refuse(ENOSYS));
    let new_user = libc::CLONE_NEWUSER as u32;
    filter.when(libc::SYS_clone, &[(0, new_user, new_user)], refuse(EPERM));
    // One of a pair of datagram sockets could still send to any named socket.
    for kind in [libc::SOCK_STREAM, libc::SOCK_SEQPACKET] {
        let conditions = [is(0, libc::AF_UNIX), has_type(kind)];
        filter.when(libc::SYS_socketpair, &conditions, ALLOW);
    }
    if mode == Mode::Namespaces {
        // TCP reaches only the namespace's own loopback, where the proxy listens.
        for family in [libc::AF_INET, libc::AF_INET6] {
            for protocol in [0, libc::IPPROTO_TCP] {
                let conditions = [is(0, family), has_type(libc::SOCK_STREAM), is(2, protocol)];
                filter.when(libc::SYS_socket, &conditions, ALLOW);
            }
        }
    } else {
        filter.always(SHARED, refuse(EPERM));
        filter.always(EXTENDED_ATTRIBUTES, refuse(EOPNOTSUPP));
        filter.always(MODES_AND_TIMES, libc::SECCOMP_RET_USER_NOTIF);
        for request in [libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR] {
            filter.when(libc::SYS_ioctl, &[(1, u32::MAX, request)], refuse(EPERM));
        }
        filter.when(libc::SYS_kill, &[is(0, -1)], refuse(EPERM));
        filter.when(libc::SYS_prlimit64, &[is(0, 0)], ALLOW);
        filter.always(&[libc::SYS_prlimit64], refuse(EPERM));
    }
    filter.always(&[libc::SYS_socket, libc::SYS_socketpair], refuse(EACCES));
    filter.0.push(give(ALLOW));
    Ok(filter.0)
}

/// Between rules the accumulator holds the call's number. The first rule that matches decides.
struct Filter(Vec<sock_filter>);

impl Filter {
    fn always(&mut self, calls: &[c_long], action: u32) {
        for call in calls {
            (self.0).extend([jump(BPF_JEQ, *call as u32, 0, 1), give(action)]);
        }
    }

    fn when(&mut self, call: c_long, conditions: &[Condition], action: u32) {
        let mut remaining = 3 * conditions.len() as u8;
        self.0.push(jump(BPF_JEQ, call as u32, 0, remaining + 2));
        for &(argument, mask, value) in conditions {
            remaining -= 3;
            self.0.extend([
                // The low half of the argument, which is all that the kernel reads of these.
                load(16 + 8 * argument),
                instruction(BPF_ALU | BPF_AND, mask, 0, 0),
                jump(BPF_JEQ, value, 0, remaining + 1),
            ]);
        }
        self.0.extend([give(action), load(0)]);
    }
}

fn refuse(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// Reads the word at this offset of `struct seccomp_data`.
fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn jump(test: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    instruction(BPF_JMP | test, value, skip_if_true, skip_if_false)
}

fn give(action: u32) -> sock_filter {
    instruction(BPF_RET, action, 0, 0)
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}

//! What the supervisor and the script's process tell skillpkg. Sending allocates nothing.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

pub enum Report {
    /// May come with a descriptor for skillpkg to serve.
    Ready,
    CannotConfine(Errno),
    CannotStart(Errno),
    /// The script is over, and so is everything that it started.
    Exited(i32),
}

pub fn send(control: BorrowedFd, report: Report, attached: Option<BorrowedFd>) {
    let (tag, number) = match report {
        Report::Ready => (0, 0),
        Report::CannotConfine(cause) => (1, cause.raw_os_error()),
        Report::CannotStart(cause) => (2, cause.raw_os_error()),
        Report::Exited(code) => (3, code),
    };
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    if attached.is_some() {
        ancillary.push(SendAncillaryMessage::ScmRights(attached.as_slice()));
    }
    let message = [tag, number as u8];
    let flags = SendFlags::NOSIGNAL;
    let _ = sendmsg(control, &[IoSlice::new(&message)], &mut ancillary, flags);
}

/// `None` once the other end has closed.
pub fn receive(control: impl AsFd) -> Option<(Report, Option<OwnedFd>)> {
    let mut message = [0; 2];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        let parts = &mut [IoSliceMut::new(&mut message)];
        recvmsg(&control, parts, &mut ancillary, RecvFlags::CMSG_CLOEXEC)
    });
    received.ok().filter(|received| received.bytes == 2)?;
    let attached = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let report = match (message[0], i32::from(message[1])) {
        (0, _) => Report::Ready,
        (1, number) => Report::CannotConfine(Errno::from_raw_os_error(number)),
        (2, number) => Report::CannotStart(Errno::from_raw_os_error(number)),
        (_, code) => Report::Exited(code),
    };
    Some((report, attached))
}

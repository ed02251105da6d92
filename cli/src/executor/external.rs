//! Hands a request to another program that speaks the executor protocol.

use std::process::Command;

use skillpkg_formats::protocol::execution::{Action, Limits, Outcome, Request};
use skillpkg_formats::{Reason, Result};

use super::{plain, watch};
use crate::base::interrupt::Cancel;

/// Time for the executor to end the skill itself, and to say so.
const SPARE_SECONDS: u64 = 2;
/// Two streams, in which JSON may spell a byte with six, and the other fields.
const REPLY_FACTOR: u64 = 13;

pub fn execute(command: &[String], request: &Request, cancel: &Cancel) -> Result<Outcome> {
    let failed = |what: String| {
        Reason::ExecutorFailed.error(
            format!("the executor `{}` {what}", command[0]),
            "Repair it, or remove `executor` from `config.toml` to use the built-in sandbox.",
        )
    };
    let mut line = serde_json::to_vec(request)
        .map_err(|cause| failed(format!("cannot be sent this request: {cause}")))?;
    line.push(b'\n');
    let reads_stdin = matches!(&request.action, Action::Process(process) if process.stdin);
    let limits = Limits {
        seconds: request.limits.seconds + SPARE_SECONDS,
        output_bytes: request.limits.output_bytes * REPLY_FACTOR,
        ..request.limits
    };
    let mut program = Command::new(&command[0]);
    program.args(&command[1..]);
    let reply = plain::run(&mut program, (line, reads_stdin), limits, cancel)
        .map_err(|cause| failed(format!("cannot be started: {cause}")))?;
    if let Some(error) = reply.error {
        return Err(error);
    }
    let broken = |what: String| {
        let stderr = String::from_utf8_lossy(&reply.stderr);
        failed(format!("{what}\n{stderr}").trim_end().to_owned())
    };
    if let Some(code) = reply.exit_code.filter(|code| *code != 0) {
        return Err(broken(format!("exited with code {code}")));
    }
    let outcome: Outcome = serde_json::from_slice(&reply.stdout)
        .map_err(|cause| broken(format!("printed no valid result: {cause}")))?;
    if outcome.exit_code.is_none() && outcome.error.is_none() {
        return Err(broken("gave neither `exit_code` nor `error`".to_owned()));
    }
    watch::append(&mut Vec::new(), &outcome.stdout, &request.limits)?;
    Ok(outcome)
}

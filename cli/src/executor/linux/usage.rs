//! Measures a whole tree of processes. The kernel limits memory only per process, and does not
//! limit root's processes at all.

use std::collections::HashMap;
use std::fs;

use rustix::process::Pid;
use skillpkg_formats::protocol::execution::Limits;
use skillpkg_formats::{Reason, Result};

use crate::base::words::size;
use crate::executor::watch::exceeded;

pub struct Census {
    supervisor: u64,
    /// Whether each process seen so far descends from the supervisor, which never changes.
    is_member: HashMap<u64, bool>,
}

impl Census {
    pub fn below(supervisor: Pid) -> Self {
        Self {
            supervisor: supervisor.as_raw_pid() as u64,
            is_member: HashMap::new(),
        }
    }

    pub fn check(&mut self, limits: &Limits) -> Result<()> {
        let members = self.members();
        let statuses: Vec<_> = members.iter().map(|pid| read(*pid, "status")).collect();
        let total = |key| -> u64 { statuses.iter().filter_map(|text| field(text, key)).sum() };
        if total("Threads:") > limits.processes {
            let what = format!("had more than {} processes and threads", limits.processes);
            return Err(exceeded(Reason::ProcessLimit, &what, "--max-processes N"));
        }
        // Resident sizes count a shared page once for each process; the exact sum costs more.
        let exact = || -> u64 {
            let share = |(pid, status): (&u64, &String)| {
                field(&read(*pid, "smaps_rollup"), "Pss:").or_else(|| field(status, "VmRSS:"))
            };
            members.iter().zip(&statuses).filter_map(share).sum()
        };
        let kibibytes = limits.memory_bytes / 1024;
        if total("VmRSS:") > kibibytes && exact() > kibibytes {
            let what = format!("used more than {} of memory", size(limits.memory_bytes));
            return Err(exceeded(Reason::MemoryLimit, &what, "--max-memory MIB"));
        }
        Ok(())
    }

    fn members(&mut self) -> Vec<u64> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let alive = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let alive: Vec<u64> = alive.collect();
        let mut members = alive.clone();
        members.retain(|pid| *pid != self.supervisor && self.descends(*pid) == Some(true));
        // The listing is in order. A number that has left it may come back as another process.
        (self.is_member).retain(|pid, _| alive.binary_search(pid).is_ok());
        members
    }

    /// `None` if a process on the way has just ended; its children have a new parent by next time.
    fn descends(&mut self, pid: u64) -> Option<bool> {
        if pid == self.supervisor || pid == 0 {
            return Some(pid != 0);
        }
        if let Some(known) = self.is_member.get(&pid) {
            return Some(*known);
        }
        let descends = self.descends(field(&read(pid, "status"), "PPid:")?)?;
        self.is_member.insert(pid, descends);
        Some(descends)
    }
}

fn read(pid: u64, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    // A process chooses its own name, which need not be UTF-8.
    String::from_utf8_lossy(&bytes).into_owned()
}

fn field(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    rest.split_whitespace().next()?.parse().ok()
}

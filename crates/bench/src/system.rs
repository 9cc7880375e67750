//! What Linux knows about a process: its cores, CPU time and memory.

#![allow(unsafe_code)]

use std::time::Duration;
use std::{fs, io, mem};

use mooli_testkit::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::Result;

/// The cores that the calling thread may run on.
pub fn allowed_cores() -> io::Result<Vec<usize>> {
    // SAFETY: all zeros is an empty set, the kernel writes no more than the size
    // given, and every index tested is below CPU_SETSIZE.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        check(libc::sched_getaffinity(0, size_of_val(&set), &mut set))?;
        Ok((0..libc::CPU_SETSIZE as usize).filter(|core| libc::CPU_ISSET(*core, &set)).collect())
    }
}

/// Confines the calling thread, and the threads and processes it starts from now on.
pub fn pin(cores: &[usize]) -> io::Result<()> {
    // SAFETY: all zeros is an empty set, CPU_SET checks its index, and the
    // kernel reads no more than the size given.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        cores.iter().for_each(|core| libc::CPU_SET(*core, &mut set));
        check(libc::sched_setaffinity(0, size_of_val(&set), &set))
    }
}

/// Raises the soft limit to the hard one, for this process and those it starts.
pub fn allow_most_open_files() -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// User and kernel time of all of a process's threads and children, running or ended.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let running: Duration = children(pid).into_iter().filter_map(own_cpu_time).sum();
    let ended_ticks: u32 = stat(pid, 16)? + stat(pid, 17)?;
    // SAFETY: sysconf only returns a number.
    let ticks_per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    let ended = Duration::from_secs(ended_ticks.into()) / u32::try_from(ticks_per_second)?;
    Ok(own_cpu_time(pid).ok_or("the server is gone")? + running + ended)
}

pub fn cpu_time_of<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Result<Duration> {
    servers.into_iter().map(|server| cpu_time(server.pid())).sum()
}

/// Counts nanoseconds, where `/proc` counts ticks.
pub fn own_cpu_time(pid: u32) -> Option<Duration> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: both calls write only to the variables lent to them.
    let found = unsafe {
        libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    found.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// A field of `/proc/PID/stat`, numbered as in proc(5).
fn stat(pid: u32, field: usize) -> Result<u32> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // The second field is the program's name, which may hold spaces and parentheses.
    let after_name = line.rsplit(')').next().unwrap_or_default();
    Ok(after_name.split_whitespace().nth(field - 3).ok_or("a short stat line")?.parse()?)
}

/// Looks at every process, because not all kernels have `/proc/PID/task/TID/children`.
fn children(parent: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| stat(*pid, 4).is_ok_and(|found| found == parent)).collect()
}

pub fn resident_bytes(pid: u32) -> Result<f64> {
    kilobyte_field(pid, "status", "VmRSS:")
}

pub fn peak_resident_bytes(pid: u32) -> Result<f64> {
    kilobyte_field(pid, "status", "VmHWM:")
}

/// Resident memory, plus the pages that forked children no longer share with the parent.
pub fn resident_bytes_with_children(pid: u32) -> Result<f64> {
    let unshared = |child| kilobyte_field(child, "smaps_rollup", "Private_Dirty:").ok();
    Ok(resident_bytes(pid)? + children(pid).into_iter().filter_map(unshared).sum::<f64>())
}

fn kilobyte_field(pid: u32, file: &str, label: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let line = text.lines().find_map(|line| line.strip_prefix(label));
    let kilobytes = line.ok_or("the server is gone")?.trim_end_matches("kB").trim();
    Ok(kilobytes.parse::<f64>()? * 1024.0)
}

#[cfg(test)]
mod tests {
    use std::process::{self, Command};

    use super::*;

    #[test]
    fn cpu_time_includes_ended_children() {
        let of_children = || {
            cpu_time(process::id()).unwrap().as_secs_f64()
                - own_cpu_time(process::id()).unwrap().as_secs_f64()
        };
        let before = of_children();
        let spin = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done";
        assert!(Command::new("sh").args(["-c", spin]).status().unwrap().success());
        assert!(of_children() - before > 0.005);
    }
}

//! Hosts in network namespaces, joined by a bridge in the test's own.

use std::net::Ipv4Addr;
use std::process::{Child, Command};
use std::{env, fs, thread};

use mooli_testkit::{Server, wait_until};

const ISOLATED: &str = "MOOLI_TEST_IS_ISOLATED";

/// Runs the calling test again in new namespaces, and `body` there. Every process that it starts
/// ends with it.
pub fn isolated(body: impl FnOnce()) {
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    if env::var(ISOLATED).is_ok_and(|name| name == test) {
        let devices = fs::read_to_string("/proc/self/net/route").unwrap();
        assert!(devices.lines().count() <= 1, "this namespace has routes:\n{devices}");
        return body();
    }
    let status = Command::new("setpriv")
        .args(["--pdeathsig", "KILL", "unshare"])
        .args(["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"])
        .arg(env::current_exe().unwrap())
        .args([&test, "--exact", "--ignored", "--nocapture"])
        .env(ISOLATED, &test)
        .status();
    assert!(status.expect("util-linux is installed").success());
}

#[track_caller]
fn run(line: &str) {
    let mut words = line.split_whitespace();
    let path = format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default());
    let status = Command::new(words.next().unwrap()).args(words).env("PATH", path).status();
    assert!(status.is_ok_and(|status| status.success()), "{line}");
}

fn address(host: usize) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, 0, 10 + host as u8)
}

pub struct Network {
    /// For each host, a sleeping process that keeps its namespace alive.
    keepers: Vec<Child>,
}

impl Network {
    pub fn new(hosts: usize) -> Self {
        run("ip link set dev lo up");
        run("ip link add name hub up type bridge");
        run("ip address add 10.77.0.1/24 dev hub");
        let mut network = Self { keepers: Vec::new() };
        let namespace = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/net")).unwrap();
        for host in 0..hosts {
            let keeper =
                Command::new("unshare").args(["--net", "sleep", "infinity"]).spawn().unwrap();
            let pid = network.keepers.push_mut(keeper).id().to_string();
            wait_until("the host has a namespace", || namespace(&pid) != namespace("self"));
            run(&format!("ip link add name port{host} type veth peer name eth0 netns {pid}"));
            run(&format!("ip link set dev port{host} master hub up"));
            network.run_on(host, &format!("ip address add {}/24 dev eth0", address(host)));
            network.run_on(host, "ip link set dev eth0 up");
            network.run_on(host, "ip link set dev lo up");
            let chain = |hook| {
                format!("add chain ip faults {hook} {{ type filter hook {hook} priority 0 ; }}")
            };
            network.run_on(
                host,
                &format!("nft add table ip faults ; {} ; {}", chain("input"), chain("output")),
            );
        }
        network
    }

    fn launcher(&self, host: usize) -> String {
        format!("nsenter --net --target {}", self.keepers[host].id())
    }

    fn run_on(&self, host: usize, line: &str) {
        run(&format!("{} {line}", self.launcher(host)));
    }

    pub fn place(&self, host: usize, server: Server) -> Server {
        server.on_host(address(host), &self.launcher(host))
    }

    /// Silently drops all packets between the two groups while `meanwhile` runs. Clients still
    /// reach every host.
    pub fn cut(&self, near: &[usize], far: &[usize], meanwhile: impl FnOnce()) {
        let far: Vec<_> = far.iter().map(|&host| address(host).to_string()).collect();
        let rule =
            |hook, end| format!("add rule ip faults {hook} ip {end} {{ {} }} drop", far.join(","));
        let rules = format!("nft {} ; {}", rule("input", "saddr"), rule("output", "daddr"));
        near.iter().for_each(|&host| self.run_on(host, &rules));
        meanwhile();
        near.iter().for_each(|&host| self.run_on(host, "nft flush table ip faults"));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for keeper in &mut self.keepers {
            let _ = keeper.kill().and_then(|()| keeper.wait());
        }
    }
}

//! One server following another.

use crate::{Server, dump, wait_until};

impl Server {
    /// Makes this a replica of `primary`, and waits until both say that the link is up.
    #[track_caller]
    pub fn follow(&self, primary: &Server) {
        let (mut client, mut source) = (self.client(), primary.client());
        let reply = client.run(&format!("REPLICAOF 127.0.0.1 {}", primary.port()));
        assert!(!reply.is_error(), "{reply:?}");
        self.catch_up(primary);
        let online = format!("port={},state=online", self.port());
        wait_until("the replica is online", || {
            source.run("INFO replication").text().contains(&online)
        });
    }

    /// Waits until this replica has all that `primary`, which may be further up a chain, has now.
    #[track_caller]
    pub fn catch_up(&self, primary: &Server) {
        let (mut client, mut source) = (self.client(), primary.client());
        wait_until("the replica has caught up", || {
            let [ours, theirs] =
                [&mut client, &mut source].map(|side| side.run("INFO replication"));
            let place = |info: &str| {
                let named = |line: &&str| {
                    line.starts_with("master_replid:") || line.starts_with("master_repl_offset:")
                };
                info.lines().filter(named).collect::<String>()
            };
            assert!(!ours.text().contains("master_link_stopped:1"), "{}", ours.text());
            ours.text().contains("master_link_status:up")
                && place(ours.text()) == place(theirs.text())
        });
    }

    /// Catches up with `primary`, which is idle, and compares their data.
    #[track_caller]
    pub fn assert_mirrors(&self, primary: &Server) {
        self.catch_up(primary);
        dump(&mut self.client()).assert_same(&dump(&mut primary.client()));
    }
}

//! The source's side. A shipment is never sent twice: any failure aborts the transfer.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mooli_engine::routing::slot_of;
use mooli_engine::snapshot::Snapshot;
use mooli_rdb::payload;
use mooli_resp::encode_command;
use tokio::sync::oneshot;

use super::effects::{Backlog, SHIPMENT_BYTES};
use super::{Job, Shipment, State};
use crate::Cluster;
use crate::bus::{CallError, Response};
use crate::control::Failure;
use crate::topology::{Change, Id, Mark, NodeId, Stage};

/// How long the target has for a shipment, and for one that clients are waiting for.
const PATIENCE: Duration = Duration::from_secs(60);
const SHORT_PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(10);
/// More than the tokens can rise by while a change is being agreed, in microseconds.
const TOKEN_MARGIN: u64 = 15_000_000;

type Result<T = ()> = std::result::Result<T, String>;

/// Ships the slots, and sees the transfer to its end however long that takes.
pub async fn run(cluster: Arc<Cluster>, job: Arc<Job>) {
    let (export, (sender, shipped)) =
        (Export { cluster: cluster.clone(), job: job.clone() }, oneshot::channel());
    let thread =
        thread::Builder::new().name("export".into()).spawn(move || sender.send(export.ship_all()));
    let outcome = match thread {
        Ok(_) => shipped.await.unwrap_or_else(|error| Err(error.to_string())),
        Err(error) => Err(error.to_string()),
    };
    let stage = outcome
        .map_err(|message| job.excuse(State::Failed, message))
        .map_or(Stage::Abort, |()| Stage::Finish);
    while !job.has_ended() {
        if cluster.try_to_commit(vec![Change::Transfer(job.id, stage.clone())]).await.is_err() {
            tokio::time::sleep(RETRY).await;
        }
    }
}

struct Export {
    cluster: Arc<Cluster>,
    job: Arc<Job>,
}

impl Export {
    fn ship_all(&self) -> Result {
        let (backlog, snapshot) = self.cut()?;
        self.enter(State::Snapshotting);
        self.ship_snapshot(snapshot, &backlog)?;
        self.enter(State::Replicating);
        while backlog.bytes()? > SHIPMENT_BYTES {
            self.ship(&backlog.take(), &backlog, PATIENCE)?;
        }
        self.enter(State::FailingOver);
        self.freeze()?;
        // Even an empty shipment carries the token floor, and shows that the target is intact.
        loop {
            let is_last = backlog.bytes()? <= SHIPMENT_BYTES;
            self.ship(&backlog.take(), &backlog, SHORT_PATIENCE)?;
            if is_last && backlog.bytes()? == 0 {
                return Ok(());
            }
        }
    }

    fn enter(&self, state: State) {
        self.job.enter(state, self.cluster.engine.clock.now_ms());
    }

    /// Waits for its turn, as there is one snapshot at a time.
    fn cut(&self) -> Result<(Backlog, Snapshot<'_>)> {
        let (engine, slots) = (&self.cluster.engine, &self.job.transfer.slots);
        while !self.job.has_ended() {
            let started = engine
                .cut(|cut| cut.snapshot().map(|it| (Backlog::attach(cut, engine, slots), it)));
            match started {
                Ok(Some(started)) => return Ok(started),
                _ => thread::sleep(RETRY),
            }
        }
        Err(String::new())
    }

    fn ship_snapshot(&self, mut snapshot: Snapshot, backlog: &Backlog) -> Result {
        let (mut commands, mut goes_on) = (Vec::new(), true);
        while goes_on {
            goes_on = snapshot.next_slice(|_, record| {
                if self.job.transfer.slots.contains(slot_of(record.key())) {
                    let (deadline, value) =
                        (record.deadline().unwrap_or(0).to_string(), payload::dump(record));
                    encode_command(
                        &mut commands,
                        &[b"RESTORE", record.key(), deadline.as_bytes(), &value, b"ABSTTL"],
                    );
                }
            });
            if commands.len() >= SHIPMENT_BYTES {
                self.ship(&std::mem::take(&mut commands), backlog, PATIENCE)?;
            }
        }
        drop(snapshot);
        self.ship(&commands, backlog, PATIENCE)
    }

    /// Returns once no command on the slots is running, or will run.
    fn freeze(&self) -> Result {
        let (cluster, id) = (&self.cluster, self.job.id);
        let proposal = cluster.propose(vec![Change::Transfer(id, Stage::Freeze)]);
        cluster.bus.runtime.block_on(proposal).map_err(|failure| failure.to_string())?;
        let is_frozen = cluster.view().topology.transfers.get(&id).is_some_and(|it| it.frozen);
        is_frozen.then_some(()).ok_or_else(|| "The slots were not frozen in time".into())
    }

    fn ship(&self, commands: &[u8], backlog: &Backlog, patience: Duration) -> Result {
        let (cluster, job) = (&self.cluster, &self.job);
        let shipment =
            Shipment { transfer: job.id, token_floor: cluster.engine.fence.high_water(), commands };
        let mut status = job.status.subscribe();
        cluster.bus.runtime.block_on(async {
            tokio::select! {
                outcome = cluster.send(job.transfer.to.node, shipment, patience) => outcome,
                _ = status.wait_for(|status| status.state.has_ended()) => Err(String::new()),
            }
        })?;
        let progress = (cluster.engine.clock.now_ms(), backlog.bytes()?);
        job.status.send_modify(|status| (status.acknowledged_ms, status.backlog_bytes) = progress);
        Ok(())
    }
}

impl Cluster {
    async fn send(&self, to: NodeId, shipment: Shipment<'_>, patience: Duration) -> Result {
        let address =
            self.view().topology.members.get(&to).ok_or("The target is gone")?.address.bus();
        let frame = shipment.encode().ok_or("A value is too large to ship")?;
        let started = Instant::now();
        loop {
            match self.bus.exchange(&address, &frame, patience).await {
                Ok((Response::Done(outcome), _)) => return outcome,
                Ok(_) => return Err("The target gave a wrong kind of answer".into()),
                Err(CallError::Unreached(_)) if started.elapsed() < patience => {
                    tokio::time::sleep(RETRY).await
                }
                Err(error) => return Err(format!("The target does not answer: {error}")),
            }
        }
    }

    /// Like [`propose`](Self::propose). A node that the changes send this one's clients to first
    /// gets a floor above every token that can be given here until they are in effect.
    pub(crate) async fn propose_for_slots(
        &self,
        changes: Vec<Change>,
    ) -> std::result::Result<(), Failure> {
        let view = self.view();
        let is_valid = view.topology.after(&changes).is_ok();
        let heirs = changes.iter().filter_map(|change| match *change {
            Change::Mark { slot, mark: Mark::MigratingTo(to), .. } => Some((slot, to)),
            Change::Assign { ref slots, to } => slots.first().map(|slot| (slot, to)),
            _ => None,
        });
        let own = view.shard();
        let heirs = heirs.filter(|(slot, to)| {
            is_valid
                && *to != view.me.node
                && own.slots.contains(*slot)
                && !own.migrating.contains_key(slot)
        });
        for (_, heir) in heirs.collect::<Vec<_>>() {
            let latest = self.engine.fence.high_water().max(self.engine.clock.now_ms() * 1000);
            let shipment = Shipment {
                transfer: Id::default(),
                token_floor: latest + TOKEN_MARGIN,
                commands: &[],
            };
            let sent = self.send(heir, shipment, SHORT_PATIENCE).await;
            sent.map_err(|message| Failure::Remote(format!("ERR {message}")))?;
        }
        self.propose(changes).await
    }
}

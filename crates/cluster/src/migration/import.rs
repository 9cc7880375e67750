//! The target's side. It runs each shipment as writes of its own, which its log and its replicas
//! get like any others, and answers once they are safe.

use std::collections::hash_map::Entry;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use mooli_engine::keyspace::Locks;
use mooli_engine::state::Conditions;
use mooli_engine::{Executor, Keyspace, Origin, Session, Stop};
use mooli_resp::{Protocol, Reply};

use super::effects::{Bearing, commands};
use crate::bus::{MAX_PUBLICATION_BYTES, SHIPMENT, frame};
use crate::sweep::Sweep;
use crate::topology::{Id, SlotSet};
use crate::view::View;
use crate::{Cluster, patiently};

/// How long a shipment waits for this node to hear of its transfer, and for the replicas.
const PATIENCE: Duration = Duration::from_secs(30);

type Result<T = ()> = std::result::Result<T, String>;

/// Some of a transfer's commands. Without any, it needs no transfer.
pub struct Shipment<'a> {
    pub transfer: Id,
    pub token_floor: u64,
    pub commands: &'a [u8],
}

impl<'a> Shipment<'a> {
    /// The frame, unless it would be too large for the bus.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let parts = [&self.transfer.0[..], &self.token_floor.to_be_bytes(), self.commands];
        let length: usize = parts.iter().map(|part| part.len()).sum();
        (length <= MAX_PUBLICATION_BYTES as usize).then(|| frame(SHIPMENT, &parts))
    }

    pub fn decode(body: &'a [u8]) -> Option<Self> {
        let (transfer, rest) = body.split_first_chunk()?;
        let (floor, commands) = rest.split_first_chunk()?;
        Some(Self { transfer: Id(*transfer), token_floor: u64::from_be_bytes(*floor), commands })
    }
}

impl Cluster {
    /// Takes the body of a shipment's frame.
    pub(crate) async fn receive(self: &Arc<Self>, body: Vec<u8>) -> Result {
        let id = Shipment::decode(&body).ok_or("The shipment is cut short")?.transfer;
        let is_known =
            |view: &View| id == Id::default() || view.topology.transfers.contains_key(&id);
        let mut views = self.enacted.subscribe();
        let _ = tokio::time::timeout(PATIENCE, views.wait_for(|view| is_known(view))).await;
        let cluster = self.clone();
        let unload =
            move || cluster.unload(&Shipment::decode(&body).expect("it was decoded before"));
        tokio::task::spawn_blocking(unload).await.map_err(|error| error.to_string())??;

        let (effects, position) = (&self.engine.effects, self.engine.effects.head());
        let safe = poll_fn(|cx| {
            if effects.pass(position, cx.waker()) { Poll::Ready(()) } else { Poll::Pending }
        });
        tokio::time::timeout(PATIENCE, safe).await.map_err(|_| "The target's replicas lag")?;
        if let Some(job) = self.migrations.jobs.lock().iter().find(|job| job.id == id) {
            job.status.send_modify(|status| status.acknowledged_ms = self.engine.clock.now_ms());
        }
        Ok(())
    }

    fn unload(&self, shipment: &Shipment) -> Result {
        let (mut unloading, mut executor) =
            (self.migrations.unloading.lock(), Executor::new(&self.engine));
        let views = [self.view(), self.decided.borrow().clone()];
        // A new primary sits out a lease as a replica, whose writes would reach no other node.
        let is_fenced = self.engine.state.is(Conditions::REPLICA | Conditions::CHANGING_ROLE);
        if is_fenced || views.iter().any(|view| view.shard().primary != view.me) {
            return Err("The target is not a primary".into());
        }
        executor
            .keyspace
            .check_room()
            .map_err(|error| format!("The target refuses writes: {error}"))?;
        if shipment.transfer != Id::default() {
            let [enacted, decided] =
                views.each_ref().map(|view| view.topology.transfers.get(&shipment.transfer));
            let transfer = enacted.and(decided).filter(|transfer| transfer.to == views[1].me);
            let slots = &transfer.ok_or("The target knows of no such migration")?.slots;
            let routing = self.engine.routing.as_ref().expect("this is a cluster");
            let flushes = match unloading.entry(shipment.transfer) {
                Entry::Occupied(begun) => *begun.get(),
                Entry::Vacant(new) => {
                    // An earlier stay of these slots, or a failed attempt at one, may have left keys.
                    Sweep::of(slots.clone()).finish(&mut executor.keyspace);
                    *new.insert(routing.flushes())
                }
            };
            self.replay(&mut executor, slots, shipment.commands)?;
            if routing.flushes() != flushes {
                return Err("The target was flushed".into());
            }
        }
        // Under a stripe, as every effect must be for a snapshot's cut to fall before or after it.
        let raise = |keyspace: &mut Keyspace| keyspace.raise_token_floor(shipment.token_floor);
        patiently(&mut executor.keyspace, Locks::Stripes(&[0]), raise);
        self.engine.effects.pump();
        Ok(())
    }

    fn replay(&self, executor: &mut Executor, slots: &SlotSet, bytes: &[u8]) -> Result {
        let (mut session, mut reply) =
            (Session::internal(&self.engine, Origin::Replay), Reply::new(Protocol::Resp2));
        let mut left = bytes.len();
        for (command, _) in
            commands(&self.engine, slots, bytes).take_while(|it| it.1 == Bearing::Within)
        {
            reply.bytes.clear();
            while executor.run(&mut session, command, &mut reply, &mut ()).stop == Stop::Stalled {
                thread::sleep(Duration::from_millis(1));
            }
            if let Some(error) = reply.bytes.strip_prefix(b"-") {
                return Err(format!("The target replied: {}", error.trim_ascii().escape_ascii()));
            }
            left -= command.len();
        }
        if left == 0 {
            Ok(())
        } else {
            Err("A shipment has a command that is not for its slots".into())
        }
    }
}

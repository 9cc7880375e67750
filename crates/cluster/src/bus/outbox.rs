//! Messages that get no answer. They leave in order, and are dropped if the peer cannot keep up,
//! so a slow node costs bounded memory and holds up nobody.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::link::Link;
use super::{Bus, within};
use crate::topology::BusAddress;

/// A link that takes no more bytes for this long is given up.
const PATIENCE: Duration = Duration::from_secs(5);
const PIECE_BYTES: usize = 256 << 10;
const RETRY: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Queue {
    frames: Mutex<Vec<u8>>,
    filled: Notify,
}

pub struct Outbox {
    bus: Arc<Bus>,
    queue: Arc<Queue>,
    task: AbortHandle,
}

impl Outbox {
    pub fn open(bus: &Arc<Bus>, address: BusAddress) -> Self {
        let queue = Arc::new(Queue::default());
        let task = bus.runtime.spawn(drain(bus.clone(), address, queue.clone()));
        Self { bus: bus.clone(), queue, task: task.abort_handle() }
    }

    pub fn push(&self, frame: &[u8], limit_bytes: usize) {
        let mut frames = self.queue.frames.lock();
        if frames.len() >= limit_bytes {
            self.bus.traffic.dropped.fetch_add(1, Relaxed);
            return;
        }
        if frames.is_empty() {
            self.queue.filled.notify_one();
        }
        frames.extend_from_slice(frame);
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn drain(bus: Arc<Bus>, address: BusAddress, queue: Arc<Queue>) {
    let mut link: Option<Link> = None;
    loop {
        queue.filled.notified().await;
        let frames = std::mem::take(&mut *queue.frames.lock());
        let sending = async {
            let mut open = match link.take().and_then(Link::if_usable) {
                Some(open) => open,
                None => bus.connect(&address, PATIENCE).await?,
            };
            for piece in frames.chunks(PIECE_BYTES) {
                within(PATIENCE, open.send(piece)).await?;
            }
            std::io::Result::Ok(open)
        };
        link = sending.await.ok();
        if link.is_none() {
            tokio::time::sleep(RETRY).await;
        }
    }
}

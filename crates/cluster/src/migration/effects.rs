//! The part of the effect stream that is about some slots.

use std::collections::VecDeque;
use std::sync::Arc;

use mooli_engine::effects::{Position, Sink};
use mooli_engine::routing::slot_of;
use mooli_engine::snapshot::Cut;
use mooli_engine::{Engine, Origin};
use mooli_resp::{Limits, Parsed, Parser};
use parking_lot::Mutex;

use crate::topology::SlotSet;

/// A migration fails when its target is further behind.
const MAX_BACKLOG_BYTES: usize = 1 << 30;
/// A shipment is closed once it has this much.
pub const SHIPMENT_BYTES: usize = 256 << 10;

/// How a command bears on a set of slots.
#[derive(PartialEq, Eq)]
pub enum Bearing {
    None,
    /// It has keys, and all are in them.
    Within,
    /// It cannot be repeated for them alone.
    Beyond,
}

/// The commands in `bytes`, as far as they are whole, each with its bearing on `slots`.
pub fn commands<'a>(
    engine: &'a Engine,
    slots: &'a SlotSet,
    mut bytes: &'a [u8],
) -> impl Iterator<Item = (&'a [u8], Bearing)> {
    let mut words = Vec::new();
    std::iter::from_fn(move || {
        words.clear();
        let Ok(Parsed::Command(length)) =
            Parser::default().parse(bytes, Limits::TRUSTED, &mut words)
        else {
            return None;
        };
        let command =
            words.first().and_then(|_| engine.commands.find_for(Origin::Replay, &words))?;
        let (mut inside, mut outside) = (false, false);
        command.find_keys(&words, |at, _| {
            *(if slots.contains(slot_of(words[at])) { &mut inside } else { &mut outside }) = true;
        });
        let bearing = match (inside, outside, command.name) {
            (true, true, _) | (_, _, "flushall" | "flushdb") => Bearing::Beyond,
            (false, ..) | (_, _, "spublish") => Bearing::None,
            (true, false, _) => Bearing::Within,
        };
        Some((bytes.split_off(..length)?, bearing))
    })
}

#[derive(Default)]
struct Waiting {
    shipments: VecDeque<Vec<u8>>,
    bytes: usize,
    fault: Option<&'static str>,
}

struct Filter {
    engine: Arc<Engine>,
    slots: SlotSet,
    waiting: Mutex<Waiting>,
}

impl Sink for Filter {
    fn append(&self, bytes: &[u8], _: Position) {
        let waiting = &mut *self.waiting.lock();
        for (command, bearing) in commands(&self.engine, &self.slots, bytes) {
            match bearing {
                _ if waiting.fault.is_some() => return,
                Bearing::None => {}
                Bearing::Beyond => {
                    waiting.fault = Some("The source was flushed, or wrote across slots")
                }
                Bearing::Within if waiting.bytes > MAX_BACKLOG_BYTES => {
                    waiting.fault = Some("The target cannot keep up with the writes");
                }
                Bearing::Within => {
                    waiting.bytes += command.len();
                    match waiting.shipments.back_mut().filter(|last| last.len() < SHIPMENT_BYTES) {
                        Some(last) => last.extend_from_slice(command),
                        None => waiting.shipments.push_back(command.to_vec()),
                    }
                }
            }
        }
    }

    fn safe(&self) -> Position {
        Position::MAX
    }
}

/// Collects the effects on some slots, until it is dropped. Transactions lose their MULTI and
/// EXEC, as no client can look at the target in between.
pub struct Backlog(Arc<Filter>);

impl Backlog {
    pub fn attach(cut: &mut Cut, engine: &Arc<Engine>, slots: &SlotSet) -> Self {
        let (engine, slots) = (engine.clone(), slots.clone());
        let filter = Arc::new(Filter { engine, slots, waiting: Mutex::default() });
        cut.attach(filter.clone());
        Self(filter)
    }

    /// The size of what waits, including every write so far.
    pub fn bytes(&self) -> Result<usize, &'static str> {
        self.0.engine.effects.pump();
        let waiting = self.0.waiting.lock();
        waiting.fault.map_or(Ok(waiting.bytes), Err)
    }

    /// The oldest commands, if there are any.
    pub fn take(&self) -> Vec<u8> {
        let mut waiting = self.0.waiting.lock();
        let shipment = waiting.shipments.pop_front().unwrap_or_default();
        waiting.bytes -= shipment.len();
        shipment
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.0.engine.effects.detach(&*self.0);
    }
}

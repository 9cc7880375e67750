//! Channels and their subscribers.

use mooli_config::EventClasses;

use crate::Event;
use crate::effects::Position;

pub struct Message {
    pub channel: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Message {
    /// Adds the keyspace notifications for `event` to `out`.
    #[cold]
    pub(crate) fn about_key(
        classes: EventClasses,
        event: Event,
        db: usize,
        key: &[u8],
        out: &mut Vec<Self>,
    ) {
        let name = event.name.as_bytes();
        let forms = [
            (EventClasses::KEYSPACE, "keyspace", key, name),
            (EventClasses::KEYEVENT, "keyevent", name, key),
        ];
        for (_, form, suffix, payload) in forms.into_iter().filter(|form| classes.contains(form.0))
        {
            let channel = [format!("__{form}@{db}__:").as_bytes(), suffix].concat();
            out.push(Self { channel, payload: payload.to_vec() });
        }
    }
}

#[derive(Default)]
pub struct Broker {}

impl Broker {
    /// Sends a transaction's messages, to leave once the stream is safe up to `_needs`.
    pub(crate) fn deliver(&self, _messages: impl Iterator<Item = Message>, _needs: Position) {}
}

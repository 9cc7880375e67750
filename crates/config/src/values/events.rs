//! The classes of keyspace notification, and the letters that select them.

use crate::syntax::Syntax;

bitflags::bitflags! {
    /// Which events are published, and on which kinds of channel.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClasses: u16 {
        const KEYSPACE = 1 << 0;
        const KEYEVENT = 1 << 1;
        const GENERIC = 1 << 2;
        const STRING = 1 << 3;
        const LIST = 1 << 4;
        const SET = 1 << 5;
        const HASH = 1 << 6;
        const ZSET = 1 << 7;
        const EXPIRED = 1 << 8;
        const EVICTED = 1 << 9;
        const STREAM = 1 << 10;
        /// Events on module types, of which there are none.
        const MODULE = 1 << 11;
        const KEY_MISS = 1 << 12;
        const NEW = 1 << 13;
    }
}

/// What `A` stands for.
const ALL: EventClasses = EventClasses::all()
    .difference(EventClasses::KEYSPACE)
    .difference(EventClasses::KEYEVENT)
    .difference(EventClasses::KEY_MISS)
    .difference(EventClasses::NEW);

/// In the order that Redis reports them.
const LETTERS: [(u8, EventClasses); 15] = [
    (b'A', ALL),
    (b'g', EventClasses::GENERIC),
    (b'$', EventClasses::STRING),
    (b'l', EventClasses::LIST),
    (b's', EventClasses::SET),
    (b'h', EventClasses::HASH),
    (b'z', EventClasses::ZSET),
    (b'x', EventClasses::EXPIRED),
    (b'e', EventClasses::EVICTED),
    (b't', EventClasses::STREAM),
    (b'd', EventClasses::MODULE),
    (b'n', EventClasses::NEW),
    (b'K', EventClasses::KEYSPACE),
    (b'E', EventClasses::KEYEVENT),
    (b'm', EventClasses::KEY_MISS),
];

pub(crate) struct EventLetters;

impl Syntax<EventClasses> for EventLetters {
    fn parse(&self, text: &[u8], value: &mut EventClasses) -> Result<(), String> {
        *value = text
            .iter()
            .map(|byte| LETTERS.iter().find(|(letter, _)| letter == byte).map(|(_, class)| *class))
            .collect::<Option<_>>()
            .ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")?;
        Ok(())
    }

    fn show(&self, value: &EventClasses) -> Vec<u8> {
        let mut unreported = *value;
        let mut letters = Vec::new();
        for (letter, class) in LETTERS {
            if unreported.contains(class) {
                unreported.remove(class);
                letters.push(letter);
            }
        }
        letters
    }

    fn describe(&self) -> String {
        "letters of `Ag$lshzxeKEtmdn`".into()
    }
}

//! What happened to a key, as keyspace notifications name it.

use mooli_config::EventClasses;

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub class: EventClasses,
    pub name: &'static str,
}

macro_rules! constructors {
    ($($function:ident => $class:ident),*) => {$(
        pub const fn $function(name: &'static str) -> Self {
            Self { class: EventClasses::$class, name }
        }
    )*};
}

impl Event {
    pub const DEL: Self = Self::generic("del");
    pub const EXPIRE: Self = Self::generic("expire");
    pub const PERSIST: Self = Self::generic("persist");
    pub const EXPIRED: Self = Self { class: EventClasses::EXPIRED, name: "expired" };
    pub const EVICTED: Self = Self { class: EventClasses::EVICTED, name: "evicted" };
    pub const KEY_MISS: Self = Self { class: EventClasses::KEY_MISS, name: "keymiss" };
    pub const NEW: Self = Self { class: EventClasses::NEW, name: "new" };

    constructors!(
        generic => GENERIC, string => STRING, list => LIST, set => SET, hash => HASH,
        zset => ZSET, stream => STREAM
    );
}

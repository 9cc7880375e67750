//! Settings that take one word out of a few. The words are in the order of Redis' errors.

use crate::syntax::OneOf;

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $($word:literal => $variant:ident,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            pub(crate) const WORDS: OneOf<Self> = OneOf(&[$(($word, Self::$variant),)*]);

            /// The word that selects this value.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    )*};
}

choices! {
    /// Which keys make room once `maxmemory` is reached.
    MaxmemoryPolicy {
        "volatile-lru" => VolatileLru,
        "volatile-lfu" => VolatileLfu,
        "volatile-random" => VolatileRandom,
        "volatile-ttl" => VolatileTtl,
        "allkeys-lru" => AllKeysLru,
        "allkeys-lfu" => AllKeysLfu,
        "allkeys-random" => AllKeysRandom,
        "noeviction" => NoEviction,
    }

    /// What a cluster's nodes are called in replies.
    EndpointType {
        "ip" => Ip,
        "hostname" => Hostname,
        "unknown-endpoint" => Unknown,
    }

    /// When the log is synced to the disk.
    AppendFsync {
        "everysec" => EverySec,
        "always" => Always,
        "no" => No,
    }

    /// The least important message that is logged.
    LogLevel {
        "debug" => Debug,
        "verbose" => Verbose,
        "notice" => Notice,
        "warning" => Warning,
        "nothing" => Nothing,
    }

    /// The service manager that waits to hear of readiness.
    Supervised {
        "upstart" => Upstart,
        "systemd" => Systemd,
        "auto" => Auto,
        "no" => No,
    }

    /// Which connections may do something dangerous.
    Permission {
        "no" => No,
        "yes" => Yes,
        "local" => Local,
    }

    /// Whether a TLS client must present a certificate.
    ClientAuth {
        "no" => No,
        "yes" => Yes,
        "optional" => Optional,
    }
}

impl Permission {
    /// Whether a connection may, given that it is or is not from loopback or a Unix socket.
    pub fn allows(self, is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && is_local)
    }
}

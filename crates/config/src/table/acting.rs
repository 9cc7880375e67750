//! The settings that act. Each declaration is a field of [`Config`], a row of the table and, through
//! its comment, an entry in the manual.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::topic;
use crate::setting::Setting;
use crate::syntax::*;
use crate::values::*;
use crate::{ConfigFile, RenamedCommand, UserLine};

const MAX_WORKERS: usize = 128;

impl Config {
    /// As far as `proto-max-bulk-len` goes.
    pub const MAX_BULK_BYTES: usize = 2047 << 20;
}

macro_rules! settings {
    ($($topic:literal {$(
        $(#[doc = $doc:literal])+
        $field:ident: $type:ty = $default:expr, $syntax:expr $(, $option:ident($($with:expr)?))*;
    )*})*) => {
        /// The value of every setting. A field has its setting's name, with `_` for `-`.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Config {
            $($($(#[doc = $doc])+ pub $field: $type,)*)*
            /// Whether `appendonly` was given. Until it is, it follows `save`.
            pub appendonly_is_explicit: bool,
            /// How many times a `tls-*` setting was given. Even the same value reloads the files.
            pub tls_edits: u64,
            /// The `user` directives.
            pub users: Vec<UserLine>,
            /// The `rename-command` directives, in order.
            pub rename_command: Vec<RenamedCommand>,
            /// What start-up should say about lines that loaded, but perhaps not as they were meant.
            pub warnings: Vec<String>,
            /// The file that the server started from.
            pub file: Option<ConfigFile>,
            /// The stored-only settings that differ from their defaults.
            pub stored: BTreeMap<&'static str, Secret>,
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    $($($field: $default,)*)*
                    appendonly_is_explicit: false,
                    tls_edits: 0,
                    users: Vec::new(),
                    rename_command: Vec::new(),
                    warnings: Vec::new(),
                    file: None,
                    stored: BTreeMap::new(),
                }
            }
        }

        pub(super) fn settings() -> Vec<Setting> {
            [$(topic($topic, [$(
                Setting::acting::<$type>(
                    stringify!($field),
                    concat!($($doc),+),
                    $syntax,
                    |config| &config.$field,
                    |config| &mut config.$field,
                )$(.$option($($with)?))*,
            )*]),)*].into_iter().flatten().collect()
        }
    };
}

settings! {
    "Network" {
        /// The TCP port. 0 turns plain TCP off.
        port: u16 = 6379, Integer(0..=65535);
        /// Where to listen. `*` is every IPv4 address and `::*` every IPv6 address. A leading `-`
        /// skips an address that the machine lacks.
        bind: Vec<BindAddress> = ["127.0.0.1", "-::1"].map(BindAddress::new).into(), Addresses;
        /// Turns away clients of other machines while the default user has no password.
        protected_mode: bool = true, YesNo;
        /// A Unix socket to listen on as well.
        unixsocket: Option<PathBuf> = None, OptionalPath, immutable();
        /// The Unix socket's permissions. 0 leaves them to the umask.
        unixsocketperm: u32 = 0, FileMode, immutable();
        /// How many connections may wait to be accepted.
        tcp_backlog: u32 = 511, Integer(0..=INT_MAX), immutable();
        /// How long a connection is silent before TCP probes it. 0 is never.
        tcp_keepalive: Duration = Duration::from_secs(300), Seconds;
        /// The port of the Prometheus endpoint. 0 turns it off.
        metrics_port: u16 = 0, Integer(0..=65535);
    }

    "Clients" {
        /// The most connections at once.
        maxclients: usize = 10_000, Integer(1..=u32::MAX.into());
        /// Closes a connection that has been idle this long. 0 is never.
        timeout: Duration = Duration::ZERO, Seconds;
        /// The longest argument, and the longest string value. Anything over 2047mb means 2047mb.
        proto_max_bulk_len: usize = 512 << 20, Size(MB..=LONG_MAX),
            then(|it| it.proto_max_bulk_len = it.proto_max_bulk_len.min(Config::MAX_BULK_BYTES));
        /// Closes a connection with more unprocessed input than this.
        client_query_buffer_limit: usize = 1 << 30, Size(MB..=LONG_MAX);
        /// Closes a connection whose unsent replies reach the hard size, or stay at the soft size
        /// for the given seconds. The classes are `normal`, `replica` and `pubsub`. 0 is no limit.
        client_output_buffer_limit: OutputBufferLimits = Default::default(), LimitsByClass;
        /// Closes the largest connections while all their buffers together pass this size, or this
        /// part of `maxmemory`. 0 is no limit.
        maxmemory_clients: MemoryShare = MemoryShare::Bytes(0), SizeOrPercent;
        /// The most keys remembered for `CLIENT TRACKING`. 0 is no limit.
        tracking_table_max_keys: usize = 1_000_000, Integer(0..=LONG_MAX);
    }

    "Process" {
        /// The number of workers. Each one reads, runs and answers commands.
        io_threads: usize = usable_cores(), Integer(1..=MAX_WORKERS as i128), immutable(),
            default_in_words("the usable cores");
        /// Detaches from the terminal.
        daemonize: bool = false, YesNo, immutable();
        /// The service manager to tell when the server is ready.
        supervised: Supervised = Supervised::No, Supervised::WORDS, immutable();
        /// A file that holds the process ID while the server runs.
        pidfile: Option<PathBuf> = None, OptionalPath, immutable();
        /// Where messages go. Empty is standard output.
        logfile: Option<PathBuf> = None, OptionalPath, immutable();
        /// The least important messages that are written.
        loglevel: LogLevel = LogLevel::Notice, LogLevel::WORDS;
        /// The `SHUTDOWN` options that SIGINT stands for.
        shutdown_on_sigint: ShutdownOptions = Default::default(), ShutdownWords;
        /// The `SHUTDOWN` options that SIGTERM stands for.
        shutdown_on_sigterm: ShutdownOptions = Default::default(), ShutdownWords;
    }

    "Data" {
        /// The number of databases.
        databases: usize = 16, Integer(1..=65536), immutable();
        /// Which keyspace events are published.
        notify_keyspace_events: EventClasses = EventClasses::empty(), EventLetters;
        /// How long a script runs before other clients get `BUSY`. 0 is never.
        busy_reply_threshold: Duration = Duration::from_secs(5), Milliseconds,
            alias("lua-time-limit");
        /// The most fields that writes leave in a packed hash, which is smaller but slower to search.
        hash_max_listpack_entries: usize = 512, Integer(0..=LONG_MAX),
            alias("hash-max-ziplist-entries");
        /// The longest field or value that writes leave in a packed hash of more than 4 KB.
        hash_max_listpack_value: usize = 64, Size(0..=LONG_MAX), alias("hash-max-ziplist-value");
        /// The size at which a HyperLogLog changes from sparse to dense.
        hll_sparse_max_bytes: usize = 3000, Size(0..=LONG_MAX);
        /// The most entries in a block of a stream, which is the unit of approximate trimming.
        stream_node_max_entries: usize = 100, Integer(0..=LONG_MAX);
        /// The size at which a block of a stream is full.
        stream_node_max_bytes: usize = 4096, Size(0..=LONG_MAX);
    }

    "Memory" {
        /// The memory at which keys are evicted or writes refused. 0 is no limit.
        maxmemory: usize = 0, Size(0..=u64::MAX.into());
        /// Which keys are evicted.
        maxmemory_policy: MaxmemoryPolicy = MaxmemoryPolicy::NoEviction, MaxmemoryPolicy::WORDS;
        /// How many keys are compared to choose one to evict.
        maxmemory_samples: usize = 5, Integer(1..=64);
        /// The higher it is, the more uses it takes to raise a key's LFU counter.
        lfu_log_factor: u32 = 10, Integer(0..=INT_MAX);
        /// The idle minutes that lower a key's LFU counter by one. 0 is never.
        lfu_decay_time: u32 = 1, Integer(0..=INT_MAX);
        /// Compacts fragmented memory in the background.
        activedefrag: bool = true, YesNo;
        /// The least wasted memory that is worth compacting.
        active_defrag_ignore_bytes: usize = 8 << 20, Size(1..=LONG_MAX);
        /// The least waste that is worth compacting, as a percentage of the memory in use.
        active_defrag_threshold_lower: usize = 10, Integer(0..=1000);
    }

    "Persistence" {
        /// The directory of the snapshot and the log. Other relative paths start from it.
        dir: PathBuf = std::env::current_dir().unwrap_or_else(|_| ".".into()), Directory,
            protected(), default_in_words("the working directory");
        /// The snapshot's name.
        dbfilename: String = "dump.rdb".into(), FileName("dbfilename"), protected();
        /// Takes a snapshot when, for any pair, that many seconds have passed and that many writes
        /// were made. In a file the lines add up, and `save ""` clears them.
        save: Vec<SaveRule> = default_save_rules(), SaveRules, cumulative(), then(follow_save);
        /// Logs every write before it is acknowledged.
        appendonly: bool = true, YesNo, then(|config| config.appendonly_is_explicit = true),
            default_in_words("`yes`, or `no` while `save` is empty");
        /// When the log is synced to the disk: each second, before each reply, or when the system
        /// chooses.
        appendfsync: AppendFsync = AppendFsync::EverySec, AppendFsync::WORDS;
        /// Compacts the log once it has reached this percentage of the snapshot's size. 0 is never.
        auto_aof_rewrite_percentage: u64 = 100, Integer(0..=INT_MAX);
        /// The smallest log that is compacted for its size.
        auto_aof_rewrite_min_size: u64 = 64 << 20, Size(0..=LONG_MAX);
        /// Starts even though the last write in the log is incomplete, without that write.
        aof_load_truncated: bool = true, YesNo;
        /// Refuses writes while the latest snapshot has failed.
        stop_writes_on_bgsave_error: bool = true, YesNo;
        /// The directory in which Redis or Valkey left append-only files to load.
        appenddirname: String = "appendonlydir".into(), FileName("appenddirname"), immutable();
        /// The base name of those files.
        appendfilename: String = "appendonly.aof".into(), FileName("appendfilename"), immutable();
    }

    "Replication" {
        /// The primary to follow. `REPLICAOF` changes it while the server runs.
        replicaof: Option<Address> = None, HostAndPort, alias("slaveof"), immutable();
        /// The user that a replica logs in to its primary as, if not the default user.
        masteruser: Option<Secret> = None, Password, alias("primaryuser"), sensitive();
        /// That user's password.
        masterauth: Option<Secret> = None, Password, alias("primaryauth"), sensitive();
        /// Makes a replica refuse its clients' writes. Those that it takes stay local.
        replica_read_only: bool = true, YesNo, alias("slave-read-only");
        /// Lets a replica answer while it has no link with its primary.
        replica_serve_stale_data: bool = true, YesNo, alias("slave-serve-stale-data");
        /// Lets a replica give up its data for a primary that has come back empty.
        replica_allow_empty_primary: bool = false, YesNo;
        /// Sentinel promotes the replica with the lowest, and never one with 0.
        replica_priority: u32 = 100, Integer(0..=INT_MAX), alias("slave-priority");
        /// Whether Sentinel tells clients of this replica.
        replica_announced: bool = true, YesNo;
        /// The host that a replica's primary lists it under, if not the one it connects from.
        replica_announce_ip: Option<String> = None, Host, alias("slave-announce-ip");
        /// The port that it is listed under. 0 is the one that it listens on.
        replica_announce_port: u16 = 0, Integer(0..=65535), alias("slave-announce-port");
        /// How much of the stream is kept, so that a replica can resume without a full sync.
        repl_backlog_size: usize = 10 << 20, Size(1..=LONG_MAX);
        /// A primary frees its backlog after this long without replicas. 0 is never.
        repl_backlog_ttl: Duration = Duration::from_secs(3600), Seconds;
        /// How often a primary pings its replicas.
        repl_ping_replica_period: Duration = Duration::from_secs(10), SomeSeconds,
            alias("repl-ping-slave-period");
        /// Either side drops a link that has been silent for this long.
        repl_timeout: Duration = Duration::from_secs(60), SomeSeconds;
        /// A primary refuses writes while it has fewer good replicas than this.
        min_replicas_to_write: usize = 0, Integer(0..=INT_MAX), alias("min-slaves-to-write");
        /// A replica is good for this long after it was last heard from. 0 turns the check off.
        min_replicas_max_lag: Duration = Duration::from_secs(10), Seconds,
            alias("min-slaves-max-lag");
        /// How long a server that is stopping waits for its replicas to catch up.
        shutdown_timeout: Duration = Duration::from_secs(10), Seconds;
    }

    "Access" {
        /// The default user's password.
        requirepass: Option<Secret> = None, Password, sensitive();
        /// A file of users, read at start-up and by `ACL LOAD`, and written by `ACL SAVE`.
        aclfile: Option<PathBuf> = None, OptionalPath, immutable();
        /// Whether a new user may use every channel or none.
        acl_pubsub_default: bool = false, OneOf(&[("allchannels", true), ("resetchannels", false)]);
        /// The most entries in `ACL LOG`.
        acllog_max_len: usize = 128, Integer(0..=LONG_MAX);
        /// Who may change `dir` and `dbfilename`. `local` is loopback and the Unix socket.
        enable_protected_configs: Permission = Permission::No, Permission::WORDS, immutable();
        /// Who may run `DEBUG`.
        enable_debug_command: Permission = Permission::No, Permission::WORDS, immutable();
    }

    "TLS" {
        /// The TLS port. 0 turns TLS off.
        tls_port: u16 = 0, Integer(0..=65535),
            then(reload_tls);
        /// The server's certificate chain, in PEM.
        tls_cert_file: Option<PathBuf> = None, OptionalPath,
            then(reload_tls);
        /// The server's private key, in PEM.
        tls_key_file: Option<PathBuf> = None, OptionalPath,
            then(reload_tls);
        /// The authorities that sign clients' and other servers' certificates, in PEM.
        tls_ca_cert_file: Option<PathBuf> = None, OptionalPath,
            then(reload_tls);
        /// A directory of such files.
        tls_ca_cert_dir: Option<PathBuf> = None, OptionalPath,
            then(reload_tls);
        /// Whether a client needs a certificate.
        tls_auth_clients: ClientAuth = ClientAuth::Yes, ClientAuth::WORDS,
            then(reload_tls);
        /// Makes a replica connect to its primary by TLS.
        tls_replication: bool = false, YesNo;
        /// The certificate chain to show other servers, if not `tls-cert-file`.
        tls_client_cert_file: Option<PathBuf> = None, OptionalPath;
        /// Its private key.
        tls_client_key_file: Option<PathBuf> = None, OptionalPath;
        /// The versions on offer. Empty is both.
        tls_protocols: TlsProtocols = TlsProtocols { v1_2: true, v1_3: true }, ProtocolNames,
            then(reload_tls);
        /// Chooses the cipher suite by the server's order of preference, not the client's.
        tls_prefer_server_ciphers: bool = false, YesNo,
            then(reload_tls);
        /// Lets clients resume sessions.
        tls_session_caching: bool = true, YesNo,
            then(reload_tls);
        /// The most sessions kept for resuming, up to 1,048,576, which is also what 0 means.
        tls_session_cache_size: usize = 20_480, Integer(0..=INT_MAX),
            then(reload_tls);
    }

    "Cluster" {
        /// Makes this server a node of a cluster.
        cluster_enabled: bool = false, YesNo, immutable();
        /// How long a primary may be silent before a replica takes its place. A silent replica
        /// stops being waited for after half of this.
        cluster_node_timeout: Duration = Duration::from_secs(15), Milliseconds;
        /// Holds replies until the in-sync replicas have the writes. With `no`, as in Redis, a
        /// failover can lose acknowledged writes.
        cluster_sync_replication: bool = true, YesNo;
        /// A primary with fewer in-sync replicas than this refuses writes.
        cluster_min_in_sync_replicas: usize = 0, Integer(0..=INT_MAX);
        /// Keeps this replica from taking over unless `CLUSTER FAILOVER` asks.
        cluster_replica_no_failover: bool = false, YesNo, alias("cluster-slave-no-failover");
        /// How long `CLUSTER FAILOVER` keeps trying, and at most pauses writes.
        cluster_manual_failover_timeout: Duration = Duration::from_secs(5), Milliseconds;
        /// Stops the whole cluster while any slot has no working node.
        cluster_require_full_coverage: bool = true, YesNo;
        /// Answers reads while the cluster is down or the lease has run out. They may be stale.
        cluster_allow_reads_when_down: bool = false, YesNo;
        /// Serves sharded channels while the cluster is down.
        cluster_allow_pubsubshard_when_down: bool = true, YesNo;
        /// The file in `dir` where the node keeps its identity and the cluster's state.
        cluster_config_file: Vec<u8> = b"nodes.conf".into(), Text, immutable();
        /// The port of the bus between nodes. 0 is the client port plus 10000.
        cluster_port: u16 = 0, Integer(0..=65535), immutable();
        /// What nodes prove to each other on the bus. Empty is `requirepass`.
        cluster_secret: Option<Secret> = None, Password, sensitive();
        /// Uses TLS on the bus, and gives clients the TLS ports of nodes.
        tls_cluster: bool = false, YesNo, immutable();
        /// Published messages are dropped while this much waits for one node. 0 is 64 MB.
        cluster_link_sendbuf_limit: usize = 0, Size(0..=LONG_MAX);
        /// The address that others reach this node at. Empty is the one that the bus sees.
        cluster_announce_ip: String = String::new(), Label;
        /// The client port that others reach this node at. 0 is `port`.
        cluster_announce_port: u16 = 0, Integer(0..=65535);
        /// The same for `tls-port`.
        cluster_announce_tls_port: u16 = 0, Integer(0..=65535);
        /// The same for the bus.
        cluster_announce_bus_port: u16 = 0, Integer(0..=65535);
        /// A host name that clients may use for this node.
        cluster_announce_hostname: String = String::new(), Label;
        /// What redirections and `CLUSTER SLOTS` name nodes by.
        cluster_preferred_endpoint_type: EndpointType = EndpointType::Ip, EndpointType::WORDS;
    }

    "Monitoring" {
        /// A command that takes this long enters the slow log. -1 turns the slow log off.
        slowlog_log_slower_than: Option<Duration> = Some(Duration::from_millis(10)), Microseconds,
            alias("commandlog-execution-slower-than");
        /// The most entries in the slow log.
        slowlog_max_len: usize = 128, Integer(0..=LONG_MAX),
            alias("commandlog-slow-execution-max-len");
        /// The most arguments that an entry of the slow log keeps.
        slowlog_entry_max_argc: usize = 32, Integer(2..=INT_MAX);
        /// The most bytes that it keeps of each.
        slowlog_entry_max_string_len: usize = 128, Integer(1..=LONG_MAX);
        /// An event that takes this long is recorded for `LATENCY`. 0 records none.
        latency_monitor_threshold: Duration = Duration::ZERO, Milliseconds;
        /// Keeps a histogram of latency for each command.
        latency_tracking: bool = true, YesNo;
        /// The percentiles in `INFO latencystats`.
        latency_tracking_info_percentiles: Vec<f64> = vec![50.0, 99.0, 99.9], Percentiles;
    }
}

fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS))
}

fn default_save_rules() -> Vec<SaveRule> {
    [(3600, 1), (300, 100), (60, 10_000)]
        .map(|(seconds, changes)| SaveRule { seconds, changes })
        .into()
}

/// To a Redis user `save ""` means that nothing is written, so it turns the log off as well.
fn follow_save(config: &mut Config) {
    if !config.appendonly_is_explicit {
        config.appendonly = !config.save.is_empty();
    }
}

fn reload_tls(config: &mut Config) {
    config.tls_edits += 1;
}

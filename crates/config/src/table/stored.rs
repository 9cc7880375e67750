//! The settings that tune an internal mooli lacks. They are checked, kept and reported with Redis'
//! defaults, so that existing files and tools work, and have no effect.

use super::topic;
use crate::setting::Setting;
use crate::syntax::{INT_MAX, Integer, LONG_MAX, Phrase, Size, Text, Word, YesNo};

pub(super) fn settings() -> Vec<Setting> {
    [
        topic("Encodings: mooli has its own, and chooses between them itself", encodings()),
        topic("Background work: mooli paces expiry, eviction and freeing itself", background()),
        topic(
            "Files: mooli has its own log, compresses nothing, and checks all that it loads",
            files(),
        ),
        topic("Process, connections and messages", process()),
        topic(
            "Replication: mooli syncs at once, from memory, and loads beside the old data",
            replication(),
        ),
        topic("Cluster: mooli has no gossip, and never moves a replica by itself", cluster()),
        topic("Other features that mooli does not have", other_features()),
        topic("Retired or debugging settings, which `CONFIG GET` reports only by name", hidden()),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn switch(name: &'static str, default: &'static str) -> Setting {
    Setting::stored(name, default, YesNo)
}

fn number(name: &'static str, default: &'static str, least: i128, most: i128) -> Setting {
    Setting::stored::<i64>(name, default, Integer(least..=most))
}

fn count(name: &'static str, default: &'static str) -> Setting {
    number(name, default, 0, LONG_MAX)
}

fn port(name: &'static str) -> Setting {
    number(name, "0", 0, 65535)
}

fn size(name: &'static str, default: &'static str) -> Setting {
    Setting::stored::<u64>(name, default, Size(0..=LONG_MAX))
}

fn text(name: &'static str, default: &'static str) -> Setting {
    Setting::stored(name, default, Text)
}

fn word(name: &'static str, default: &'static str, words: &'static [&'static str]) -> Setting {
    Setting::stored(name, default, Word(words))
}

fn encodings() -> Vec<Setting> {
    vec![
        number("list-compress-depth", "0", 0, INT_MAX),
        number("list-max-listpack-size", "-2", -INT_MAX - 1, INT_MAX)
            .alias("list-max-ziplist-size"),
        count("set-max-intset-entries", "512"),
        count("set-max-listpack-entries", "128"),
        count("set-max-listpack-value", "64"),
        count("zset-max-listpack-entries", "128").alias("zset-max-ziplist-entries"),
        size("zset-max-listpack-value", "64").alias("zset-max-ziplist-value"),
    ]
}

fn background() -> Vec<Setting> {
    vec![
        number("active-defrag-cycle-max", "25", 1, 99),
        number("active-defrag-cycle-min", "1", 1, 99),
        count("active-defrag-cycle-us", "500"),
        number("active-defrag-max-scan-fields", "1000", 1, LONG_MAX),
        number("active-defrag-threshold-upper", "100", 0, 1000),
        number("active-expire-effort", "1", 1, 10),
        switch("activerehashing", "yes"),
        switch("dynamic-hz", "yes"),
        number("hz", "10", 0, INT_MAX),
        switch("jemalloc-bg-thread", "yes"),
        switch("lazyfree-lazy-eviction", "no"),
        switch("lazyfree-lazy-expire", "no"),
        switch("lazyfree-lazy-server-del", "no"),
        switch("lazyfree-lazy-user-del", "no"),
        switch("lazyfree-lazy-user-flush", "no"),
        number("maxmemory-eviction-tenacity", "10", 0, 100),
    ]
}

fn files() -> Vec<Setting> {
    vec![
        size("aof-load-corrupt-tail-max-size", "0"),
        switch("aof-rewrite-incremental-fsync", "yes"),
        switch("aof-timestamp-enabled", "no"),
        switch("aof-use-rdb-preamble", "yes"),
        switch("no-appendfsync-on-rewrite", "no"),
        switch("rdb-save-incremental-fsync", "yes"),
        word("rdb-version-check", "strict", &["strict", "relaxed"]),
        switch("rdbchecksum", "yes").immutable(),
        switch("rdbcompression", "yes"),
        word("sanitize-dump-payload", "no", &["no", "yes", "clients"]),
    ]
}

fn process() -> Vec<Setting> {
    vec![
        switch("always-show-logo", "no").immutable(),
        text("aof-rewrite-cpulist", "").alias("aof_rewrite_cpulist").immutable(),
        text("availability-zone", ""),
        text("bgsave-cpulist", "").alias("bgsave_cpulist").immutable(),
        text("bio-cpulist", "").alias("bio_cpulist").immutable(),
        switch("crash-log-enabled", "yes"),
        switch("crash-memcheck-enabled", "yes"),
        switch("disable-thp", "yes").immutable(),
        switch("extended-redis-compatibility", "no"),
        switch("hide-user-data-from-log", "no"),
        text("ignore-warnings", ""),
        word("log-timestamp-format", "legacy", &["legacy", "iso8601", "milliseconds"]),
        count("lookahead", "16"),
        number("max-new-connections-per-cycle", "10", 1, 1000),
        number("max-new-tls-connections-per-cycle", "1", 1, 1000),
        number("prefetch-batch-max-size", "16", 0, 128),
        text("proc-title-template", "{title} {listen-addr} {server-mode}"),
        text("server-cpulist", "").alias("server_cpulist").immutable(),
        switch("set-proc-title", "yes").immutable(),
        text("tls-dh-params-file", ""),
        number("tls-session-cache-timeout", "300", 0, INT_MAX),
    ]
}

fn replication() -> Vec<Setting> {
    let loads = &["disabled", "on-empty-db", "swapdb", "flushdb", "flush-before-load"];
    vec![
        text("bind-source-addr", ""),
        switch("dual-channel-replication-enabled", "no"),
        word("propagation-error-behavior", "ignore", &["ignore", "panic", "panic-on-replicas"]),
        switch("rdb-del-sync-files", "no"),
        switch("repl-disable-tcp-nodelay", "no"),
        word("repl-diskless-load", "disabled", loads),
        switch("repl-diskless-sync", "yes"),
        number("repl-diskless-sync-delay", "5", 0, INT_MAX),
        number("repl-diskless-sync-max-replicas", "0", 0, INT_MAX),
        switch("repl-mptcp", "no"),
        size("replica-full-sync-buffer-limit", "0"),
        switch("replica-ignore-disk-write-errors", "no"),
        switch("replica-ignore-maxmemory", "yes").alias("slave-ignore-maxmemory"),
        switch("replica-lazy-flush", "no").alias("slave-lazy-flush"),
    ]
}

fn cluster() -> Vec<Setting> {
    vec![
        switch("cluster-allow-replica-migration", "yes"),
        text("cluster-announce-client-ipv4", ""),
        text("cluster-announce-client-ipv6", ""),
        port("cluster-announce-client-port"),
        port("cluster-announce-client-tls-port"),
        text("cluster-announce-human-nodename", ""),
        count("cluster-blacklist-ttl", "60"),
        number("cluster-compatibility-sample-ratio", "0", 0, 100),
        word("cluster-config-save-behavior", "sync", &["sync", "best-effort"]),
        number("cluster-databases", "1", 1, INT_MAX),
        number("cluster-migration-barrier", "1", 0, INT_MAX),
        number("cluster-replica-validity-factor", "10", 0, INT_MAX)
            .alias("cluster-slave-validity-factor"),
        size("cluster-slot-migration-handoff-max-lag-bytes", "1048576"),
        count("cluster-slot-migration-log-max-len", "1000"),
        count("cluster-slot-migration-write-pause-timeout", "10000"),
        Setting::stored("cluster-slot-stats-enabled", "no", Phrase),
        text("slot-migration-max-failover-repl-bytes", "0"),
    ]
}

fn other_features() -> Vec<Setting> {
    vec![
        count("array-slice-size", "4096"),
        count("array-sparse-kmax", "10"),
        count("array-sparse-kmin", "5"),
        count("commandlog-large-reply-max-len", "128"),
        count("commandlog-large-request-max-len", "128"),
        number("commandlog-reply-larger-than", "1048576", -1, LONG_MAX),
        number("commandlog-request-larger-than", "1048576", -1, LONG_MAX),
        word("enable-module-command", "no", &["no", "yes", "local"]).immutable(),
        switch("key-memory-histograms", "no"),
        Setting::stored("oom-score-adj-values", "0 200 800", Phrase),
        Setting::stored("rdma-bind", "", Phrase),
        number("rdma-completion-vector", "-1", -1, INT_MAX),
        size("rdma-rx-size", "1048576"),
        count("stream-idmp-duration", "100"),
        count("stream-idmp-maxsize", "100"),
        text("syslog-facility", "local0").immutable(),
        text("syslog-ident", "redis").immutable(),
        switch("vset-force-single-threaded-execution", "no"),
    ]
}

fn hidden() -> impl Iterator<Item = Setting> {
    [
        switch("aof-disable-auto-gc", "no"),
        count("cluster-ping-interval", "0"),
        switch("enable-debug-assert", "no"),
        count("events-per-io-thread", "2"),
        switch("io-threads-do-reads", "no"),
        number("key-load-delay", "0", -INT_MAX - 1, INT_MAX),
        count("list-max-ziplist-entries", "512"),
        size("list-max-ziplist-value", "64"),
        size("loading-process-events-interval-bytes", "2097152"),
        switch("lua-replicate-commands", "yes"),
        number("rdb-key-save-delay", "0", -INT_MAX - 1, INT_MAX),
        switch("use-exit-on-panic", "no"),
        count("watchdog-period", "0"),
    ]
    .into_iter()
    .map(Setting::hidden)
}

//! The settings that ask for a feature or a protection that mooli lacks. Stock files spell many of
//! them out in their off position, so that is accepted.

use crate::setting::Setting;
use crate::syntax::{INT_MAX, Integer, Phrase, Text, Word, YesNo};

pub(super) fn settings() -> Vec<Setting> {
    let switch = |name, feature| Setting::refused(name, &["no"], YesNo, feature);
    let text = |name, feature| Setting::refused(name, &[""], Text, feature);
    let number =
        |name, feature| Setting::refused::<u32>(name, &["0"], Integer(0..=INT_MAX), feature);
    let oom_modes = Word(&["no", "yes", "relative", "absolute"]);
    let log_formats = Word(&["legacy", "logfmt", "json"]);
    vec![
        text("hash-seed", "a fixed hash order"),
        switch("import-mode", "a mode without expiry and eviction"),
        Setting::refused("loadmodule", &[""], Phrase, "modules").immutable().hidden(),
        Setting::refused(
            "locale-collate",
            &["", "C", "POSIX", "C.UTF-8"],
            Text,
            "ordering by locale",
        ),
        Setting::refused("log-format", &["legacy"], log_formats, "structured messages"),
        switch("mptcp", "Multipath TCP"),
        Setting::refused("oom-score-adj", &["no"], oom_modes, "control of the OOM score"),
        number("rdma-port", "RDMA"),
        number("socket-mark-id", "marked sockets").immutable(),
        switch("syslog-enabled", "logging to syslog").immutable(),
        Setting::refused("tls-auth-clients-user", &["off"], Text, "logging in by certificate"),
        number("tls-auto-reload-interval", "timed reloading of certificates"),
        text("tls-ciphers", "a choice of cipher suites"),
        text("tls-ciphersuites", "a choice of cipher suites"),
        text("tls-client-key-file-pass", "encrypted private keys").sensitive(),
        text("tls-key-file-pass", "encrypted private keys").sensitive(),
        text("unixsocketgroup", "a choice of the socket's group").immutable(),
    ]
}

use mooli_config::{Config, EventClasses};

use crate::{everything, get};

fn change(config: &Config, words: &[&str], is_local: bool) -> Result<Config, String> {
    let words: Vec<_> = words.iter().map(|word| word.as_bytes()).collect();
    config.with_changes(words.as_chunks().0, is_local).map_err(|error| error.to_string())
}

#[test]
fn every_setting_reads_back_what_it_reports() {
    let defaults = Config::default();
    let mut config = defaults.clone();
    for (name, value) in everything(&defaults) {
        config.set(name, value).unwrap();
    }
    assert_eq!(
        config,
        Config { appendonly_is_explicit: true, tls_edits: config.tls_edits, ..defaults }
    );
}

#[test]
fn values_are_reported_in_one_spelling() {
    for (name, given, reported) in [
        ("maxmemory", "1K", "1000"),
        ("maxmemory", "2gB", "2147483648"),
        ("maxmemory-clients", "10%", "10%"),
        ("maxmemory-policy", "AllKeys-LFU", "allkeys-lfu"),
        ("notify-keyspace-events", "KEA", "AKE"),
        ("notify-keyspace-events", "mEKnlg", "glnKEm"),
        ("latency-tracking-info-percentiles", "50.0  99.99", "50 99.99"),
        ("shutdown-on-sigint", "force nosave now", "nosave now force"),
        ("slowlog-log-slower-than", "-1", "-1"),
        ("unixsocketperm", "0770", "770"),
        ("hash-max-ziplist-value", "1kb", "1024"),
        (
            "client-output-buffer-limit",
            "replica 1k 2 3",
            "normal 1073741824 0 0 slave 1000 2 3 pubsub 33554432 8388608 60",
        ),
    ] {
        let mut config = Config::default();
        config.set(name, given).unwrap();
        assert_eq!(get(&config, name), reported);
    }
}

#[test]
fn a_leaves_out_misses_and_new_keys() {
    let config = change(&Config::default(), &["notify-keyspace-events", "A"], true).unwrap();
    assert!(config.notify_keyspace_events.contains(EventClasses::STREAM | EventClasses::EVICTED));
    assert!(!config.notify_keyspace_events.intersects(EventClasses::KEY_MISS | EventClasses::NEW));
}

#[test]
fn bad_changes_get_redis_errors() {
    for (words, name, cause) in [
        (&["MaxMemory", "-1"][..], "maxmemory", "argument must be a memory value"),
        (&["maxmemory", "99999999999gb"], "maxmemory", "argument must be a memory value"),
        (&["timeout", "+1"], "timeout", "argument couldn't be parsed into an integer"),
        (&["timeout", "-1"], "timeout", "argument must be between 0 and 2147483647 inclusive"),
        (&["appendonly", "1"], "appendonly", "argument must be 'yes' or 'no'"),
        (&["save", "60"], "save", "Invalid save parameters"),
        (&["port", "x", "daemonize", "yes"], "daemonize", "can't set immutable config"),
        (&["dir", "/"], "dir", "can't set protected config"),
        (&["hz", "1", "HZ", "2"], "HZ", "duplicate parameter"),
        (
            &["import-mode", "yes"],
            "import-mode",
            "'import-mode' asks for a mode without expiry and eviction, which mooli does not have",
        ),
    ] {
        assert_eq!(
            change(&Config::default(), words, true).unwrap_err(),
            format!("CONFIG SET failed (possibly related to argument '{name}') - {cause}")
        );
    }
    assert_eq!(
        change(&Config::default(), &["nope", "1"], true).unwrap_err(),
        "Unknown option or number of arguments for CONFIG SET - 'nope'"
    );
}

#[test]
fn protected_settings_open_to_local_clients_only() {
    let config = Config::from_args(["--enable-protected-configs", "local"]).unwrap();
    assert_eq!(change(&config, &["dbfilename", "a.rdb"], true).unwrap().dbfilename, "a.rdb");
    assert!(change(&config, &["dbfilename", "a.rdb"], false).unwrap_err().contains("protected"));
    assert!(
        change(&config, &["dbfilename", "../a"], true).unwrap_err().contains("just a filename")
    );
}

#[test]
fn patterns_find_aliases_once_and_skip_hidden_settings() {
    let names = |patterns: &[&'static str]| -> Vec<_> {
        let found = Config::default().matching(patterns.iter().map(|pattern| pattern.as_bytes()));
        found.into_iter().map(|(name, _)| str::from_utf8(name).unwrap()).collect()
    };
    assert_eq!(names(&["SlaveOf", "*OF", "key-load*"]), ["SlaveOf", "replicaof"]);
    assert_eq!(names(&["key-load-delay"]), ["key-load-delay"]);
}

#[test]
fn the_log_follows_save_until_it_is_asked_for() {
    let appendonly = |flags: &[&str]| get(&Config::from_args(flags).unwrap(), "appendonly");
    assert_eq!(appendonly(&[]), "yes");
    assert_eq!(appendonly(&["--save", ""]), "no");
    assert_eq!(appendonly(&["--save", "", "--save", "60", "1"]), "yes");
    assert_eq!(appendonly(&["--appendonly", "yes", "--save", ""]), "yes");
    assert_eq!(appendonly(&["--appendonly", "no", "--save", "60 1"]), "no");
    assert!(!change(&Config::default(), &["save", ""], true).unwrap().appendonly);
}

#[test]
fn debug_output_holds_no_password() {
    let flags = ["--requirepass", "zzz", "--masterauth", "zzz", "--user", "a", ">zzz"];
    let printed = format!("{:?}", Config::from_args(flags).unwrap());
    assert!(!printed.contains("zzz") && !printed.contains("122, 122, 122"));
}

use std::path::Path;

use mooli_config::Config;
use mooli_engine::Engine;
use mooli_engine::acl::{Services, redacted};
use mooli_engine::settings::Rejected;
use mooli_transcript::{Rig, transcript, transcript_with};

/// Gives the engine the settings of a command line, as start-up does.
fn start(engine: &mut Engine, args: &[&str]) -> Result<(), String> {
    let replace = |config: &mut Config| {
        *config = Config::from_args(args).unwrap();
        Ok::<_, Rejected>(())
    };
    engine.reconfigure(replace).unwrap();
    let services = Services {
        read_file: mooli_config::read_file,
        replace_file: mooli_config::replace_file,
        rewrite_config: Config::rewrite,
        fill_random: |bytes| {
            bytes.fill(0xa5);
            Ok(())
        },
    };
    engine.set_up_access(services).map_err(|error| error.to_string())
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn requirepass_guards_new_connections() {
    transcript(
        r#"
        > AUTH secret
        (error) ERR AUTH <password> called without any password configured...
        > CONFIG SET requirepass secret
        OK
        > PING
        PONG
        b> GET k
        (error) NOAUTH Authentication required.
        b> HELLO 3
        (error) NOAUTH HELLO must be called with the client already authenticated...
        b> AUTH wrong
        (error) WRONGPASS invalid username-password pair or user is disabled.
        b> HELLO 3 AUTH default secret
        {"server": "redis", ...}
        b> GET k
        (nil)
        b> RESET
        RESET
        b> GET k
        (error) NOAUTH Authentication required.
        c> MSET a 1 b 2 c 3 d 4 e 5
        (error) ERR Protocol error: unauthenticated multibulk length
        (closed)
        > CONFIG SET requirepass ""
        OK
        b> GET k
        (nil)
        "#,
    );
}

#[test]
fn rules_are_reported_in_a_form_that_rebuilds_the_user() {
    transcript(
        r#"
        > ACL SETUSER u ON >abc %R~a %w~a %W~b &c +@READ +config|get -get +config +select|0 (~d +set) -pfdebug
        OK
        > ACL LIST
        ["user default on nopass sanitize-payload ~* &* +@all", "user u on sanitize-payload #ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad ~a %W~b resetchannels &c -@all +@read -get +config +select|0 -pfdebug (~d resetchannels -@all +set)"]
        > ACL SETUSER u off +nope
        (error) ERR Error in ACL SETUSER modifier '+nope': Unknown command or category name in ACL
        > ACL SETUSER u off (+get
        (error) ERR Unmatched parenthesis in acl selector starting at '(+get'.
        > ACL SETUSER u off ~* ~x
        (error) ERR Error in ACL SETUSER modifier '~x': Adding a pattern after the * pattern...
        > ACL SETUSER "a b"
        (error) ERR Usernames can't contain spaces or null characters
        b> AUTH u abc
        OK
        b> SELECT 0
        OK
        b> SELECT 1
        (error) NOPERM User u has no permissions to run the 'select' command
        > ACL SETUSER u reset
        OK
        > ACL GETUSER u
        ["flags", ["off", "sanitize-payload"], "passwords", [], "commands", "-@all", "keys", "", "channels", "", "selectors", []]
        "#,
    );
}

#[test]
fn one_selector_must_allow_the_whole_call() {
    transcript(
        r#"
        > ACL SETUSER u on nopass +@all %R~r* %W~w* (+mget ~x)
        OK
        b> AUTH u any
        OK
        b> SET w 1
        OK
        b> SET w 1 GET
        (error) NOPERM No permissions to access a key
        b> COPY r w REPLACE
        (integer) 0
        b> COPY w r
        (error) NOPERM No permissions to access a key
        b> EXISTS r w
        (integer) 1
        b> MGET x
        [nil]
        > ACL DRYRUN u MGET r x
        "User u has no permissions to access the 'x' key"
        > ACL DRYRUN u GET
        (error) ERR wrong number of arguments for 'get' command
        "#,
    );
}

#[test]
fn a_transaction_is_checked_when_queued_and_when_run() {
    transcript(
        r#"
        > ACL SETUSER u on nopass +@all ~a ~b
        OK
        b> AUTH u any
        OK
        b> MULTI
        OK
        b> SET c 1
        (error) NOPERM No permissions to access a key
        b> EXEC
        (error) EXECABORT Transaction discarded because of previous errors.
        b> MULTI
        OK
        b> SET a 1
        QUEUED
        b> SET b 1
        QUEUED
        > ACL SETUSER u resetkeys ~b
        OK
        b> EXEC
        [(error) NOPERM ACLs rules changed between ...: no permission to touch the specified keys, OK]
        > MGET a b c
        [nil, "1", nil]
        "#,
    );
}

#[test]
fn deleting_a_user_closes_its_connections() {
    transcript(
        r#"
        > ACL SETUSER u on nopass +@all
        OK
        b> AUTH u any
        OK
        c> AUTH u any
        OK
        c> ACL DELUSER u default
        (error) ERR The 'default' user cannot be removed
        c> ACL DELUSER u nobody
        (integer) 1
        (closed)
        b<
        (closed)
        > ACL USERS
        ["default"]
        "#,
    );
}

#[test]
fn the_log_groups_denials_for_a_minute() {
    transcript(
        r#"
        > AUTH u secret
        (error) WRONGPASS...
        @ advance 60s
        > AUTH u secret
        (error) WRONGPASS...
        > ACL LOG
        [["count", 2, "reason", "auth", "context", "toplevel", "object", "AUTH", "username", "u", ..."entry-id", 0, "timestamp-created", 1700000000000, "timestamp-last-updated", 1700000060000]]
        @ advance 61s
        > AUTH u secret
        (error) WRONGPASS...
        > ACL LOG 1
        [["count", 1, ..."entry-id", 1, ...]]
        > ACL LOG RESET
        OK
        > ACL LOG
        []
        "#,
    );
}

#[test]
fn renamed_commands_are_logged_and_ruled_by_their_declared_names() {
    let renames = [
        "--rename-command set was-set",
        "--rename-command append set",
        "--rename-command del ''",
        "--rename-command acl users",
    ];
    transcript_with(
        |engine| start(engine, &renames).unwrap(),
        r#"
        > WAS-SET k a
        OK
        > SET k b
        (integer) 2
        > was-set k c
        OK
        > DEL k
        (error) ERR unknown command 'DEL'...
        > PEXPIRE k -1
        (integer) 1
        @ effects
        SET k a
        append k b
        SET k c
        DEL k
        > USERS SETUSER default -append
        OK
        > SET k b
        (error) NOPERM User default has no permissions to run the 'append' command
        "#,
    );
}

#[test]
fn start_up_names_a_bad_line_but_not_its_password() {
    for (args, cause) in [
        (
            &["--user u >secret +nope"][..],
            "Error in user declaration 'u': Error in applying operation '+nope': Unknown command or category name in ACL",
        ),
        (
            &["--user u on %X~a"],
            "Error in user declaration 'u': Error in rule 2 after the name: Syntax error. Key rights are written %R~, %W~ or %RW~",
        ),
        (&["--user u", "--aclfile a"], "users come from 'user' or from 'aclfile', not both"),
        (&["--rename-command nope x"], "No such command in rename-command"),
        (&["--rename-command get set"], "Target command name already exists"),
    ] {
        Rig::new(|engine| {
            assert_eq!(start(engine, args), Err(format!("the command line: {cause}")))
        });
    }
}

#[test]
fn the_acl_file_is_saved_and_loaded_whole() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("users.acl");
    std::fs::write(&file, "\u{feff}# Staff\r\nUSER\tu on nopass +@all ( ~a +get )\r\n").unwrap();
    let mut rig = Rig::new(|engine| start(engine, &["--aclfile", text(&file)]).unwrap());
    assert_eq!(rig.send("", "ACL SETUSER u %R~* %W~* ~b"), ["OK"]);
    let users = rig.send("", "ACL LIST");
    for command in ["ACL SAVE", "ACL SETUSER v on nopass", "AUTH v any"] {
        assert_eq!(rig.send("v", command), ["OK"]);
    }
    assert_eq!(rig.send("", "ACL LOAD"), ["OK"]);
    assert_eq!(rig.receive("v"), ["(closed)"]);
    assert_eq!(rig.send("", "ACL LIST"), users);

    std::fs::write(&file, "user w on\nuser w off\n").unwrap();
    assert!(rig.send("", "ACL LOAD")[0].contains("users.acl:2: Duplicate user 'w' found"));
    assert_eq!(rig.send("", "ACL LIST"), users);

    assert_eq!(rig.send("", "ACL SETUSER u '(~a) +get)'"), ["OK"]);
    assert!(rig.send("", "ACL SAVE")[0].contains("error trying to save"));
}

#[test]
fn a_bad_line_of_the_acl_file_is_explained_without_its_password() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("users.acl");
    std::fs::write(&file, "").unwrap();
    let mut rig = Rig::new(|engine| start(engine, &["--aclfile", text(&file)]).unwrap());
    for (line, cause) in [
        ("user u on secret", "rule 2 after the name: Syntax error. It is not a keyword"),
        ("user u ( ~a +get ) on #secret", "rule 3 after the name: The password hash must be"),
        ("user u (+get >secret)", "rule 1 after the name: Syntax error. A selector holds only"),
        ("user u (+nope >secret)", "rule 1 after the name: Unknown command"),
        ("user u on (+get >secret", "rule 2 after the name: Unmatched parenthesis"),
        ("user u >\"a secret\"", "quotes, which are ordinary characters in an ACL file"),
        ("user u >\u{201c}a secret\u{201d}", "curly quotes"),
        ("user u >secret \u{2013}@all", "typographic dash"),
        ("user\u{a0}u >secret", "special space"),
        ("user u >secret # ours", "A comment needs a line of its own"),
    ] {
        std::fs::write(&file, format!("user v on\r\n\r\n{line}")).unwrap();
        let error = rig.send("", "ACL LOAD").concat();
        let is_apt = error.contains("users.acl:3: ") && error.contains(cause);
        assert!(is_apt && !error.contains("secret"), "{error}");
    }
}

#[test]
fn config_rewrite_keeps_the_users() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("mooli.conf");
    std::fs::write(&file, "user old on\n").unwrap();
    let restart = || Rig::new(|engine| start(engine, &[text(&file)]).unwrap());
    let mut rig = restart();
    rig.send("", "ACL DELUSER old");
    rig.send("", r#"ACL SETUSER new on >secret "~it's" "(~a) +get)""#);
    rig.send("", "ACL SETUSER default -flushall");
    assert_eq!(rig.send("", "CONFIG REWRITE"), ["OK"]);
    assert_eq!(restart().send("", "ACL LIST"), rig.send("", "ACL LIST"));
    assert_eq!(rig.send("", "ACL GENPASS 9"), [r#""a5a""#]);
}

#[test]
fn passwords_are_redacted_even_from_mistyped_calls() {
    let rig = Rig::new(|_| {});
    for (call, shown) in [
        ("AUTH u pw", "AUTH _ _"),
        ("HELLO 3 AUTH u pw SETNAME me", "HELLO 3 AUTH _ _ SETNAME me"),
        ("HELLO AUTH u pw", "HELLO AUTH _ _"),
        ("HELLO 3 AUHT u pw", "HELLO 3 _ _ _"),
        ("ACL SETUSER u >pw", "ACL SETUSER _ _"),
        ("ACL DRYRUN u AUTH pw", "ACL DRYRUN u AUTH _"),
        ("CONFIG SET hz 1 RequirePass pw port 1", "CONFIG SET hz 1 RequirePass _ port 1"),
        ("CONFIG SET requirpass pw", "CONFIG SET requirpass _"),
        ("CONFIG SET hz requirepass pw", "CONFIG SET hz requirepass _"),
        ("SET auth pw", "SET auth pw"),
    ] {
        let words: Vec<_> = call.split(' ').map(str::as_bytes).collect();
        let line = redacted(rig.engine.commands.find(&words).unwrap(), &words).join(&b' ');
        assert_eq!(String::from_utf8(line).unwrap().replace("(redacted)", "_"), shown);
    }
}

#[test]
fn a_subscriber_is_closed_when_it_loses_a_channel() {
    transcript(
        r#"
        > ACL SETUSER u on nopass +@all &a* &b
        OK
        b> AUTH u any
        OK
        b> PSUBSCRIBE aa*
        (error) NOPERM No permissions to access a channel
        b> PSUBSCRIBE a*
        ["psubscribe", "a*", 1]
        c> AUTH u any
        OK
        c> PUBLISH c 1
        (error) NOPERM No permissions to access a channel
        c> SUBSCRIBE aa
        ["subscribe", "aa", 1]
        > ACL SETUSER u resetchannels &aa
        OK
        b<
        (closed)
        c<
        "#,
    );
}

#[test]
fn a_blocked_client_is_checked_again_before_it_is_served() {
    transcript(
        r#"
        > ACL SETUSER u on nopass +@all ~from ~to
        OK
        b> AUTH u any
        OK
        b> BLMOVE from to LEFT LEFT 0
        c> AUTH u any
        OK
        c> BLPOP from 0
        > ACL SETUSER u resetkeys ~from
        OK
        > RPUSH from job
        (integer) 1
        b<
        (error) NOPERM No permissions to access a key
        c<
        ["from", "job"]
        > ACL LOG
        [["count", 1, "reason", "key", "context", "toplevel", "object", "to", ... user=u ...]]
        "#,
    );
}

#[test]
fn rules_may_name_what_only_redis_has() {
    transcript(
        r#"
        > ACL SETUSER u +xnack -hotkeys|start +module|load -@array
        OK
        > ACL SETUSER u -@arrays
        (error) ERR Error in ACL SETUSER modifier '-@arrays': Unknown command or category name in ACL
        > ACL SETUSER u -restore-asking|a
        (error) ERR Error in ACL SETUSER modifier ...: Unknown command or category name in ACL
        > ACL SETUSER u ~* +restore-asking|a
        OK
        > ACL DRYRUN u RESTORE-ASKING a 0 payload
        OK
        "#,
    );
}

#[test]
fn a_call_that_is_denied_after_it_blocked_counts_only_as_rejected() {
    transcript(
        r#"
        > ACL SETUSER u on nopass ~* +@all
        OK
        b> AUTH u any
        OK
        b> BLPOP jobs 0
        > ACL SETUSER u resetkeys
        OK
        > RPUSH jobs a
        (integer) 1
        b<
        (error) NOPERM No permissions to access a key
        > INFO commandstats
        ...cmdstat_blpop:calls=0,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=0...
        "#,
    );
}

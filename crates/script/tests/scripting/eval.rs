use crate::{eval, rig, transcript};

#[test]
fn results_become_replies() {
    transcript(
        r#"
        > EVAL "return {KEYS[1], ARGV[2], 7.9, -7.9, true, false, {ok='fine'}, nil, 'unseen'}" 1 k a b
        ["k", "b", 7, -7, 1, nil, fine]
        > EVAL "return {{double=1.5}, {map={a=1}}, {set={b=1}}, {big_number='1\\r\\n2'}, {err='NO way'}}" 0
        ["1.5", ["a", 1], ["b"], "1  2", (error) NO way]
        > EVAL "return {ok='a\\r\\n+b'}" 0
        a  +b
        > EVAL "return setmetatable({}, {__index=function() return 1 end})" 0
        []
        > EVAL "return 1" -1
        (error) ERR Number of keys can't be negative
        > EVAL "return 1" 2 k
        (error) ERR Number of keys can't be greater than number of args
        "#,
    );
}

#[test]
fn a_script_chooses_its_protocol_apart_from_its_client() {
    transcript(
        r#"
        > HELLO 3
        {...}
        > EVAL "return redis.call('GET', 'none') == false" 0
        (integer) 1
        > EVAL "redis.setresp(3) return {redis.call('GET', 'none') == nil, false, {double=2}}" 0
        [(true), (false), (double) 2]
        > EVAL "return {false, {verbatim_string={format='md', string='hi'}}}" 0
        [nil, "md :hi"]
        "#,
    );
}

#[test]
fn numbers_keep_every_digit_as_arguments() {
    transcript(
        r#"
        > EVAL "local o = {} for i, n in ipairs{2^53 - 1, 1/3, 1e19, -0.5} do o[i] = redis.call('ECHO', n) end return o" 0
        ["9007199254740991", "0.3333333333333333", "1e+19", "-0.5"]
        > EVAL "return {tostring(1/3), 2^53 .. '', tonumber('0x10'), tonumber(' 1e1 ')}" 0
        ["0.33333333333333", "9.007199254741e+15", 16, 10]
        > EVAL "return #redis.call('MGET', 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, -2.2250738585072014e-308)" 0
        (integer) 12
        "#,
    );
}

#[test]
fn errors_say_where_they_arose() {
    transcript(
        r#"
        > SET text abc
        OK
        > EVAL "\nredis.call('INCR', 'text')" 0
        (error) ERR value is not an integer or out of range script: ..., on @user_script:2.
        > EVAL "return redis.pcall('INCR', 'text')" 0
        (error) ERR value is not an integer or out of range
        > EVAL "return {pcall(redis.call, 'GET')}" 0
        [nil, "ERR Wrong number of args calling Redis command from script"]
        > EVAL "redis.call('MULTI')" 0
        (error) ERR This Redis command is not allowed from script script: ...
        > EVAL "redis.call('NOPE')" 0
        (error) ERR Unknown Redis command called from script script: ...
        > EVAL "redis.call('GET', {})" 0
        (error) ERR Lua redis lib command arguments must be strings or integers script: ...
        > EVAL "error('oops')" 0
        (error) ERR user_script:1: oops script: ..., on @user_script:1.
        > EVAL "return redis.error_reply('alone')" 0
        (error) ERR alone
        > EVAL "x =" 0
        (error) ERR Error compiling script (new function): user_script:1: unexpected symbol near '<eof>'
        "#,
    );
}

#[test]
fn a_command_error_is_counted_once() {
    let mut rig = rig();
    eval(&mut rig, "redis.call('SELECT', 99)", &[]);
    eval(&mut rig, "return redis.pcall('SELECT', 99)", &[]);
    eval(&mut rig, "return redis.error_reply('MINE too')", &[]);
    let errors: Vec<_> = rig.engine.stats.errors().into_iter().collect();
    assert_eq!(errors, [(b"ERR"[..].into(), 2), (b"MINE"[..].into(), 1)]);
}

#[test]
fn writes_are_logged_as_one_transaction_even_if_the_script_fails() {
    transcript(
        r#"
        > EVAL "redis.call('SET', 'a', 1, 'PX', 500) redis.call('SELECT', 1) redis.call('INCR', 'b') error()" 0
        (error) ERR nil script: ...
        @ effects
        MULTI
        SET a 1 PXAT 1700000000500
        SELECT 1
        INCR b
        EXEC
        > GET a
        "1"
        > MULTI
        OK
        > EVAL "redis.call('SELECT', 1) return redis.call('GET', 'b')" 0
        QUEUED
        > GET b
        QUEUED
        > EXEC
        ["1", nil]
        @ effects
        "#,
    );
}

#[test]
fn flags_and_read_only_commands_forbid_writes() {
    transcript(
        r##"
        > EVAL_RO "redis.call('SET', 'a', 1)" 0
        (error) ERR Write commands are not allowed from read-only scripts. script: ...
        > EVAL "#!lua flags=no-writes\nredis.call('DEL', 'a')" 0
        (error) ERR Write commands are not allowed from read-only scripts. script: ..., on @user_script:2.
        > EVAL_RO "#!lua\nreturn 1" 0
        (error) ERR Can not execute a script with write flag using *_ro command.
        > EVAL "#!lua flags=allow-oom,what\nreturn 1" 0
        (error) ERR Unexpected flag in script shebang: what
        > EVAL "#!js\nreturn 1" 0
        (error) ERR Unexpected engine in script shebang: #!js
        "##,
    );
}

#[test]
fn a_script_has_the_permissions_of_its_user() {
    transcript(
        r#"
        > ACL SETUSER bob on nopass +@scripting +set ~x*
        OK
        > AUTH bob any
        OK
        > EVAL "return {redis.acl_check_cmd('SET', 'x', 1), redis.acl_check_cmd('SET', 'y', 1)}" 0
        [1, nil]
        > EVAL "redis.call('SET', 'y', 1)" 0
        (error) ERR ACL failure in script: ...
        "#,
    );
}

#[test]
fn a_write_pause_holds_back_only_scripts_that_may_write() {
    transcript(
        r##"
        > CLIENT PAUSE 1000 WRITE
        OK
        b> EVAL "return 1" 0
        > MULTI
        OK
        > EVAL "#!lua flags=no-writes\nreturn 2" 0
        QUEUED
        > EXEC
        [2]
        > EVAL "#!lua flags=no-writes\nreturn 3" 0
        (integer) 3
        @ advance 2s
        b<
        (integer) 1
        "##,
    );
}

#[test]
fn scripts_are_cached_by_digest() {
    transcript(
        r#"
        > SCRIPT LOAD "return 1"
        "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
        > EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0
        (integer) 1
        > SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db short
        [1, 0]
        > SCRIPT FLUSH ASYNC
        OK
        > EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0
        (error) NOSCRIPT No matching script. Please use EVAL.
        "#,
    );
}

#[test]
fn only_the_least_recently_used_eval_scripts_are_evicted() {
    let mut rig = rig();
    let [pinned, used, idle] =
        ["return 'pinned'", "return 'used'", "return 'idle'"].map(|script| {
            eval(&mut rig, script, &[]);
            eval(&mut rig, "return redis.sha1hex(ARGV[1])", &[script.as_bytes()])
        });
    rig.send("", r#"SCRIPT LOAD "return 'pinned'""#);
    for number in 0..600 {
        eval(&mut rig, &format!("return {number}"), &[]);
        assert_eq!(rig.send("", &format!("EVALSHA {used} 0")), ["\"used\""]);
    }
    assert_eq!(rig.send("", &format!("SCRIPT EXISTS {pinned} {used} {idle}")), ["[1, 1, 0]"]);
    assert!(rig.send("", "INFO stats")[0].contains("evicted_scripts:103"));
    rig.send("", "CONFIG RESETSTAT");
    assert!(rig.send("", "INFO stats")[0].contains("evicted_scripts:0"));
}

#[test]
fn samples_stand_for_a_scripts_quick_commands_unless_someone_looks_closely() {
    let (mut rig, script) = (rig(), "for i = 1, 99 do redis.call('INCR', 'n') end");
    eval(&mut rig, script, &[]);
    let histogram = rig.send("", "LATENCY HISTOGRAM incr").concat();
    assert!(histogram.contains(r#""calls", 99"#) && histogram.ends_with(", 99]]]"), "{histogram}");
    rig.configure("slowlog-log-slower-than", "0");
    eval(&mut rig, script, &[]);
    assert_eq!(rig.send("", "SLOWLOG GET -1").concat().matches(r#"["INCR", "n"]"#).count(), 99);
}

#[test]
fn declared_keys_and_others_are_found_in_any_database() {
    let script = "
        for _, key in ipairs{KEYS[2], KEYS[1], KEYS[6], 'other'} do redis.call('APPEND', key, key) end
        redis.call('SELECT', 1)
        redis.call('SET', KEYS[1], redis.call('ECHO', KEYS[2]))
        return redis.call('MGET', KEYS[1], KEYS[2])";
    let mut rig = rig();
    rig.send("", "MSET a 1 b 2");
    let words = ["EVAL", script, "6", "a", "b", "c", "d", "e", "f"].map(str::as_bytes);
    assert_eq!(rig.call("", &words), [r#"["b", nil]"#]);
    assert_eq!(rig.send("", "MGET a b f other"), [r#"["1a", "2b", "f", "other"]"#]);
}

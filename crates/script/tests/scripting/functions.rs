use mooli_rdb::payload::dump_functions;

use crate::{rig, transcript};

#[test]
fn libraries_are_loaded_called_listed_and_logged() {
    transcript(
        r##"
        > FUNCTION LOAD "#!lua name=lib\nlocal step = 2 redis.register_function('Bump', function(keys, args) return redis.call('INCRBY', keys[1], math.max(step, args[1])) end)"
        "lib"
        > FCALL bump 1 n 1
        (integer) 2
        > FCALL_RO bump 1 n 1
        (error) ERR Can not execute a script with write flag using *_ro command.
        > FCALL bump 1 n
        (error) ERR user_function:2: bad argument #2 to 'max' (number expected, got nil) script: Bump, on @user_function:2.
        > FCALL bump many
        (error) ERR Bad number of keys provided
        > FUNCTION LOAD REPLACE "#!lua name=lib\nserver.register_function{function_name='peek', callback=function() return 1 end, flags={'no-writes'}, description='d'}"
        "lib"
        > FCALL bump 0
        (error) ERR Function not found
        > FUNCTION LIST LIBRARYNAME l*
        [["library_name", "lib", "engine", "LUA", "functions", [["name", "peek", "description", "d", "flags", [no-writes]]]]]
        > FUNCTION STATS
        ["running_script", nil, "engines", ["LUA", ["libraries_count", 1, "functions_count", 1]]]
        > FUNCTION DELETE lib
        OK
        > FUNCTION DELETE lib
        (error) ERR Library not found
        @ effects
        FUNCTION LOAD "#!lua name=lib...
        INCRBY n 2
        FUNCTION LOAD REPLACE "#!lua name=lib...
        FUNCTION DELETE lib
        "##,
    );
}

#[test]
fn a_failed_load_changes_nothing() {
    transcript(
        r##"
        > FUNCTION LOAD "#!lua name=a\nredis.register_function('f', function() return 1 end)"
        "a"
        > FUNCTION LOAD "#!lua name=a\nreturn"
        (error) ERR Library 'a' already exists
        > FUNCTION LOAD "#!lua name=b\nredis.register_function('F', function() end)"
        (error) ERR Function F already exists
        > FUNCTION LOAD REPLACE "#!lua name=a\nreturn"
        (error) ERR No functions registered
        > FUNCTION LOAD REPLACE "#!lua name=a\nredis.register_function('f', function() end) redis.call('PING')"
        (error) ERR Error registering functions: ERR user_function:2: Script attempted to access nonexistent global variable 'call'
        > FUNCTION LOAD REPLACE "#!lua name=a\nlocal _ = math"
        (error) ERR Error registering functions: ... nonexistent global variable 'math'
        > FUNCTION LOAD REPLACE "#!lua name=a\nwhile true do end"
        (error) ERR Error registering functions: ERR FUNCTION LOAD timeout
        > FUNCTION LOAD "#!lua name=a-b\nreturn"
        (error) ERR Library names can only contain...
        > FUNCTION LOAD "return"
        (error) ERR Missing library metadata
        > FCALL f 0
        (integer) 1
        "##,
    );
}

#[test]
fn a_function_cannot_change_globals_or_register_later() {
    transcript(
        r##"
        > FUNCTION LOAD "#!lua name=a\nlocal early = redis redis.register_function('late', function() early.register_function('g', type) end) redis.register_function('set', function() x = 1 end)"
        "a"
        > FCALL late 0
        (error) ERR redis.register_function can only be called on FUNCTION LOAD command script: ...
        > FCALL set 0
        (error) ERR user_function:2: Attempt to modify a readonly table script: ...
        "##,
    );
}

#[test]
fn restore_is_all_or_nothing() {
    let library = |name: &str, function: &str| {
        format!("#!lua name={name}\nredis.register_function('{function}', function() end)")
    };
    let mut rig = rig();
    let mut restore = |libraries: &[(&str, &str)], policy: &str| {
        let payload =
            dump_functions(libraries.iter().map(|(name, function)| library(name, function)));
        let reply = rig.call("", &[b"FUNCTION", b"RESTORE", &payload, policy.as_bytes()]).concat();
        let kept = rig.engine.libraries.lock().clone();
        assert_eq!(rig.send("", "FUNCTION DUMP"), [mooli_resp::quote(&dump_functions(&kept))]);
        (
            reply,
            kept.iter().map(|source| char::from(source["#!lua name=".len()])).collect::<String>(),
        )
    };
    let outcome = |reply: &str, names: &str| (reply.to_owned(), names.to_owned());
    assert_eq!(restore(&[("a", "f"), ("b", "g")], "APPEND"), outcome("OK", "ab"));
    assert_eq!(
        restore(&[("c", "h"), ("a", "i")], "APPEND"),
        outcome("(error) ERR Library a already exists", "ab")
    );
    assert_eq!(
        restore(&[("a", "g")], "REPLACE"),
        outcome("(error) ERR Function g already exists", "ab")
    );
    assert_eq!(restore(&[("a", "g"), ("b", "f"), ("c", "h")], "REPLACE"), outcome("OK", "abc"));
    assert_eq!(restore(&[("d", "f")], "FLUSH"), outcome("OK", "d"));
}

#[test]
fn locals_that_outgrow_the_memory_limit_start_afresh() {
    let mut rig = rig();
    rig.configure("maxmemory", "16mb");
    let library = "#!lua name=a\nlocal kept = {} redis.register_function('keep', function() \
        kept[#kept + 1] = ('x'):rep(2^20) .. #kept return #kept end)";
    rig.call("", &[b"FUNCTION", b"LOAD", library.as_bytes()]);
    let count = |reply: Vec<String>| reply[0]["(integer) ".len()..].parse::<usize>().unwrap();
    let counts = Vec::from_iter((0..45).map(|_| count(rig.send("", "FCALL keep 0"))));
    assert!((16..=20).contains(counts.iter().max().unwrap()), "{counts:?}");
    assert_eq!(counts.iter().filter(|count| **count == 1).count(), 3, "{counts:?}");
}

#[test]
fn cleaning_up_after_a_large_call_gives_functions_no_globals() {
    transcript(
        r##"
        > FUNCTION LOAD "#!lua name=a\nredis.register_function('big', function() return #('x'):rep(3e6) end) redis.register_function('peek', function() return _G.KEYS end)"
        "a"
        > FCALL big 0
        (integer) 3000000
        > FCALL peek 0
        (error) ERR ... nonexistent global variable 'KEYS' ...
        "##,
    );
}

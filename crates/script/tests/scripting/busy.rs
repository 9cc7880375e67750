//! Endless scripts on a single thread, which serves other clients only from inside the script.

use mooli_engine::state::Conditions;
use mooli_engine::{Executor, Host, Origin, Session};
use mooli_resp::{Reply, encode_command};
use mooli_transcript::{Rig, render};

struct Others<F>(Rig, F);

impl<F: FnMut(&mut Rig)> Host for Others<F> {
    fn serve_others(&mut self) {
        self.1(&mut self.0);
    }
}

/// Returns the last command's reply. While that is busy, `meanwhile` acts as other clients.
fn run(commands: &[&[&str]], meanwhile: impl FnMut(&mut Rig)) -> String {
    let mut others = Others(crate::rig(), meanwhile);
    others.0.configure("busy-reply-threshold", "1");
    let (engine, mut input, mut reply) = (others.0.engine.clone(), Vec::new(), Reply::default());
    for words in commands {
        encode_command(&mut input, &words.iter().map(|word| word.as_bytes()).collect::<Vec<_>>());
    }
    let mut session = Session::internal(&engine, Origin::Client);
    Executor::new(&engine).run(&mut session, &input, &mut reply, &mut others);
    assert_eq!(others.0.send("", "PING"), ["PONG"]);
    render(&reply.bytes).pop().unwrap()
}

#[test]
fn every_kind_of_endless_work_can_be_killed() {
    for script in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() repeat until false end, function() while true do end end) end",
        "pcall(function() while true do end end) redis.call('SET', 'late', 1)",
        "local function f() return f() end f()",
        "local function f(n) if n > 0 then coroutine.wrap(f)(n - 1) coroutine.wrap(f)(n - 1) end end f(90)",
        "while true do redis.call('GET', 'k') end",
        "return ('a'):rep(200):find(('a*'):rep(20) .. 'b')",
        "table.insert({}, -2^31, 1)",
        "local t = {} for i = 1, 40 do t = {t, t} end cjson.encode(t)",
        "local t = {} for i = 1, 40 do t = {t, t} end return t",
    ] {
        let reply = run(&[&["EVAL", script, "0"]], |rig| {
            assert!(
                rig.send("", "PING")[0].starts_with("(error) BUSY Redis is busy running a script.")
            );
            assert!(rig.send("", "FUNCTION KILL")[0].contains("only call SCRIPT KILL"));
            assert_eq!(rig.send("", "SCRIPT KILL"), ["OK"]);
        });
        assert!(
            reply.starts_with("(error) ERR Script killed by user with SCRIPT KILL"),
            "{script}: {reply}"
        );
    }
}

#[test]
fn a_function_is_shown_and_killed_as_one() {
    let library = "#!lua name=a\nredis.register_function('spin', function() while true do end end)";
    let reply = run(&[&["FUNCTION", "LOAD", library], &["FCALL", "spin", "0"]], |rig| {
        let stats = rig.send("", "FUNCTION STATS").concat();
        assert!(stats.contains(r#"["name", "spin", "command", ["FCALL", "spin", "0"]"#), "{stats}");
        assert_eq!(rig.send("", "FUNCTION KILL"), ["OK"]);
    });
    assert_eq!(
        reply,
        "(error) ERR Script killed by user with FUNCTION KILL... script: spin, on @user_function:2."
    );
}

#[test]
fn a_script_that_has_written_runs_to_its_end_and_sees_nothing_expire() {
    let script = "
        redis.call('SET', 'k', 'v', 'PX', 5)
        for _ = 1, 5 do
            local start = os.clock()
            repeat until os.clock() - start > 0.01
        end
        return redis.call('GET', 'k')";
    let mut attempts = 0;
    let reply = run(&[&["EVAL", script, "0"]], |rig| {
        rig.advance(10);
        assert!(rig.send("", "SCRIPT KILL")[0].starts_with("(error) UNKILLABLE"));
        attempts += 1;
    });
    assert_eq!((reply.as_str(), attempts > 0), ("\"v\"", true));
}

#[test]
fn a_stopping_server_ends_a_script_that_has_not_written() {
    let stop = |rig: &mut Rig| rig.engine.state.set(Conditions::STOPPING, true);
    assert!(run(&[&["EVAL", "while true do end", "0"]], stop).contains("shutting down"));
    assert!(crate::rig().send("", "SCRIPT KILL")[0].starts_with("(error) NOTBUSY"));
}

use std::time::{Duration, Instant};

use mooli_transcript::Rig;

const SCRIPT: &str = "\
local old = redis.call('GET', KEYS[1])
local function double(n)
  redis.debug(n, {old, {deep = true}})
  return n * 2
end
redis.call('SET', KEYS[1], double(old))
redis.breakpoint()
return redis.call('GET', KEYS[1])";

/// A server where `n` is 21, and the first answer of a debugging session on the client `d`.
fn start(mode: &str, script: &str) -> (Rig, String) {
    let mut rig = crate::rig();
    mooli_script::enable_debugger(&rig.engine);
    rig.send("", "SET n 21");
    rig.send("d", &format!("SCRIPT DEBUG {mode}"));
    let first = rig.call("d", &[b"EVAL", script.as_bytes(), b"1", b"n"]);
    let first = await_answer(&mut rig, first);
    (rig, first)
}

/// The answer comes from another thread.
fn await_answer(rig: &mut Rig, mut lines: Vec<String>) -> String {
    let deadline = Instant::now() + Duration::from_secs(60);
    let is_whole = |lines: &[String]| match lines.first() {
        Some(first) if first.contains("<endsession>") => lines.len() == 3,
        first => first.is_some(),
    };
    while !is_whole(&lines) {
        assert!(Instant::now() < deadline, "no whole answer: {lines:?}");
        std::thread::sleep(Duration::from_millis(1));
        lines.extend(rig.receive("d"));
    }
    lines.join(" ")
}

fn ask(rig: &mut Rig, command: &str) -> String {
    let lines = rig.send("d", command);
    await_answer(rig, lines)
}

#[test]
fn a_session_steps_inspects_and_leaves_no_change() {
    let (mut rig, first) = start("YES", SCRIPT);
    assert_eq!(
        first,
        "[* Stopped at 1, stop reason = step over, -> 1   local old = redis.call('GET', KEYS[1])]"
    );
    for (command, answer) in [
        (
            "step",
            r#"[<redis> GET n, <reply> "21", * Stopped at 5, stop reason = step over, -> 5   end]"#,
        ),
        (
            "b 4 99",
            "[   3     redis.debug(n, {old, {deep = true}}),   #4     return n * 2, -> 5   end, Wrong line number.]",
        ),
        (
            "c",
            r#"[<debug> line 3: "21", {"21"; {["deep"]=true}}, * Stopped at 4, stop reason = break point, ->#4     return n * 2]"#,
        ),
        ("print", r#"[<value> n = "21"]"#),
        ("print KEYS", r#"[<value> {"n"}]"#),
        (
            "trace",
            "[In double:, ->#4     return n * 2, From top level:,    6   redis.call('SET', KEYS[1], double(old))]",
        ),
        ("eval 1 + 1", "[<retval> 2]"),
        ("list 2 0", "[   2   local function double(n)]"),
        (
            "c",
            "[* Stopped at 8, stop reason = redis.breakpoint() called, -> 8   return redis.call('GET', KEYS[1])]",
        ),
        ("redis MGET n none", r#"[<redis> MGET n none, <reply> ["42",NULL]]"#),
    ] {
        assert_eq!(ask(&mut rig, command), answer, "{command}");
    }
    assert_eq!(rig.send("", r#"EVAL "return redis.call('INCR', 'n')" 0"#), ["(integer) 22"]);
    assert_eq!(ask(&mut rig, "c"), r#"[<endsession>] "42" (closed)"#);
    assert_eq!(rig.send("", "GET n"), ["\"22\""]);
    assert_eq!(rig.effects(), ["SET n 21", "INCR n"]);
}

#[test]
fn commands_on_the_whole_keyspace_see_a_copy() {
    let script = "redis.call('SET', 'mine', 1) return {redis.call('DBSIZE'), redis.call('FLUSHALL'), redis.call('GET', 'n')}";
    let (mut rig, _) = start("YES", script);
    assert_eq!(ask(&mut rig, "c"), "[<endsession>] [2, OK, nil] (closed)");
    assert_eq!(rig.send("", "KEYS *"), [r#"["n"]"#]);
}

#[test]
fn a_sync_session_keeps_its_changes_even_when_aborted() {
    let (mut rig, _) = start("SYNC", SCRIPT);
    ask(&mut rig, "c");
    let end = ask(&mut rig, "abort");
    assert!(end.starts_with("[<endsession>] (error) ERR script aborted for user request"), "{end}");
    assert_eq!(rig.send("", "GET n"), ["\"42\""]);
    assert_eq!(rig.effects(), ["SET n 21", "SET n 42"]);
}

#[test]
fn a_sync_session_lets_go_when_its_client_leaves() {
    let (mut rig, _) =
        start("SYNC", "redis.call('GET', 'n')\nreturn ('a'):rep(200):find(('a*'):rep(20) .. 'b')");
    rig.send("d", "c");
    rig.close("d");
    let lines = rig.send("d", "GET n");
    assert_eq!(await_answer(&mut rig, lines), "\"21\"");
}

#[test]
fn a_session_has_the_permissions_of_its_user() {
    for mode in ["YES", "SYNC"] {
        let (mut rig, _) = start(mode, SCRIPT);
        rig.send("", "ACL SETUSER default resetkeys ~other");
        let answer = ask(&mut rig, "redis GET n");
        assert!(answer.contains("ACL failure in script"), "{answer}");
    }
}

#[test]
fn a_script_that_does_not_compile_ends_its_session() {
    let (_, answer) = start("YES", "x =");
    assert!(answer.starts_with("[<endsession>] (error) ERR Error compiling script"), "{answer}");
}

use crate::{eval, expect, rig};

const FROZEN: &str = "Attempt to modify a readonly table";
const MEMORY: &str = "(error) ERR Script exceeded its memory limit";

#[test]
fn files_processes_and_bytecode_are_out_of_reach() {
    let mut rig = rig();
    let names = "io debug package require dofile loadfile print newproxy getfenv setfenv module";
    for name in names.split(' ') {
        expect(&mut rig, &[(&format!("return {name}"), "nonexistent global variable")]);
    }
    expect(
        &mut rig,
        &[
            ("return {next(os), next(os, 'clock') == nil}", r#"["clock", 1]"#),
            ("return {loadstring(string.dump(function() end))}", "[]"),
            (
                "local s = string.dump(function() end) return load(function() local t = s s = nil return t end) == nil",
                "1",
            ),
            ("\x1bLua", "Error compiling script"),
        ],
    );
}

#[test]
fn every_table_that_scripts_share_is_frozen() {
    let walk = "
        local seen, count = {}, 0
        local function visit(t)
            if type(t) ~= 'table' or seen[t] or t == KEYS or t == ARGV then return end
            seen[t], count = true, count + 1
            assert(not pcall(rawset, t, 'x', 1) and not pcall(setmetatable, t, nil))
            assert(not pcall(table.insert, t, 1) and not pcall(function() t[next(t)] = nil end))
            visit(getmetatable(t))
            for _, value in pairs(t) do visit(value) end
        end
        visit(_G) visit(getmetatable(''))
        return count";
    expect(&mut rig(), &[(walk, "(integer) 13"), ("x = 1", FROZEN), ("redis = 1", FROZEN)]);
}

#[test]
fn nothing_is_left_for_the_next_script() {
    let mut rig = rig();
    let seeded = "math.randomseed(5) return math.random(1000)";
    expect(
        &mut rig,
        &[
            (
                "KEYS.x = 1 setmetatable(ARGV, {}) cjson.encode_number_precision(2) redis.setresp(3)",
                "nil",
            ),
            (
                "return {next(KEYS) == nil, getmetatable(ARGV) == nil, cjson.encode(1.234)}",
                r#"[1, 1, "1.234"]"#,
            ),
            ("return redis.call('GET', 'none') == false", "1"),
            (seeded, "(integer) 525"),
        ],
    );
    let after_seeding = [(); 2].map(|()| {
        eval(&mut rig, seeded, &[]);
        eval(&mut rig, "return math.random(2^30)", &[])
    });
    assert_ne!(after_seeding[0], after_seeding[1]);
    eval(&mut rig, "ARGV[1] = nil ARGV[2] = {}", &[b"a", b"b"]);
    assert_eq!(eval(&mut rig, "return ARGV", &[b"c", b"d"]), r#"["c", "d"]"#);
}

#[test]
fn known_advisories_are_closed() {
    // After an empty first read, the second comes before anything refers to the chunk's name.
    let collect_while_parsing = "
        local reads, filler = 0, {}
        local chunk = load(function()
            reads = reads + 1
            if reads ~= 2 then return nil end
            collectgarbage()
            for i = 1, 1000 do filler[i] = '=' .. 100000 + i end
            return 'error(\"here\")'
        end)
        return select(2, pcall(chunk))";
    expect(
        &mut rig(),
        &[
            (collect_while_parsing, "(load):1: here"),
            ("return unpack({}, 0, 2^31 - 1)", "too many results"),
            ("return unpack({}, -2^31, 2^31 - 1)", "too many results"),
            (
                "return select(2, loadstring('x = [' .. ('='):rep(1e5) .. '['))",
                "long bracket too deep",
            ),
            ("return bit.tohex(65535, -2^31)", "0000FFFF"),
        ],
    );
}

/// Runs `work` with a native stack as large as a worker's.
fn as_a_worker<T: Send + 'static>(work: fn() -> T) -> T {
    std::thread::Builder::new().stack_size(8 << 20).spawn(work).unwrap().join().unwrap()
}

#[test]
fn deep_nesting_is_an_error() {
    as_a_worker(nest_deeply);
}

fn nest_deeply() {
    expect(
        &mut rig(),
        &[
            ("local function f() return 1 + f() end f()", "stack overflow"),
            ("local function f() return ('x'):gsub('.', f) end f()", "C stack overflow"),
            ("local function f() return coroutine.wrap(f)() end f()", "C stack overflow"),
            ("local function f() error(select(2, pcall(f)), 0) end f()", "C stack overflow"),
            (
                "local function f(n) if n == 0 then return #cjson.encode(cjson.decode(('['):rep(1000) .. (']'):rep(1000))) end return (('x'):gsub('.', function() return f(n - 1) end)) end return f(190)",
                "2000",
            ),
            ("return ('a'):rep(1e5):find(('a?'):rep(1e5))", "pattern too complex"),
            ("return select(2, loadstring(('('):rep(1e5)))", "too many syntax levels"),
            ("return cmsgpack.unpack(('\\145'):rep(1e5))", "stack overflow"),
            ("cjson.decode_max_depth(1e6) cjson.decode(('['):rep(1e6))", "too many nested"),
            (
                "local t = {} t[1] = t cjson.encode_max_depth(1e6) cjson.encode(t)",
                "excessive nesting",
            ),
        ],
    );
}

#[test]
fn a_cyclic_result_ends_in_an_error() {
    let reply = as_a_worker(|| eval(&mut rig(), "local t = {} t[1], t[2] = t, t return t", &[]));
    assert_eq!(reply.matches('[').count(), 1000);
    assert_eq!(reply.matches("ERR reached lua stack limit").count(), 1001);
}

#[test]
fn passing_the_memory_limit_ends_only_that_script() {
    let mut rig = rig();
    rig.configure("maxmemory", "16mb");
    let shared = "local t = {('x'):rep(1e5)} for i = 1, 15 do t = {t, t} end";
    expect(
        &mut rig,
        &[
            ("return ('x'):rep(2^40)", MEMORY),
            ("local s = 'x' while true do s = s .. s end", MEMORY),
            (
                "local t, s = {}, ('x'):rep(5e3) while true do pcall(function() t[#t + 1] = s .. #t end) end",
                MEMORY,
            ),
            ("pcall(string.rep, 'x', 2^40) return 'caught'", MEMORY),
            (&format!("{shared} return t"), MEMORY),
            (&format!("{shared} cmsgpack.pack(t)"), MEMORY),
            (
                "local s = ('x'):rep(1e6) for i = 1, 100 do local _ = s .. i end return 'garbage is free'",
                "free",
            ),
            ("return {#('x'):rep(8e6), #(''):rep(2^40)}", "[8000000, 0]"),
            ("return collectgarbage('count') < 1024", "1"),
        ],
    );
}

#[test]
fn arguments_count_towards_the_memory_limit() {
    let mut rig = rig();
    rig.configure("maxmemory", "16mb");
    assert_eq!(eval(&mut rig, "return #ARGV", &vec![&b""[..]; (1 << 20) + 1]), MEMORY);
}

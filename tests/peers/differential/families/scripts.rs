//! Lua scripts and functions, some of which relay the commands of the episode's other families.

use super::Family;
use crate::differential::vocabulary::term;

/// Scripts whose arguments are a command, and whose reply is that command's.
pub const RELAYS: &[&str] = &[
    "return redis.call(unpack(ARGV))",
    "return redis.pcall(unpack(ARGV))",
    "redis.setresp(3) return redis.call(unpack(ARGV))",
];

#[rustfmt::skip]
pub const FAMILY: Family = Family {
    name: "scripts",
    terms: &[
        term("relay", RELAYS, &[]),
        term("one", &["return 1"], &[]),
        term("sha", &["e0e1f9fabfc9d4800c877a703b823ac0578ff8db"],
            &["E0E1F9FABFC9D4800C877A703B823AC0578FF8DB", "0000000000000000000000000000000000000000", "x"]),
        term("script", &[
            "return {KEYS, ARGV}",
            "return redis.call('SET', KEYS[1], ARGV[1])",
            "return {redis.call('GET', KEYS[1]), 'after'}",
            "return redis.pcall('INCRBY', KEYS[1], ARGV[2])",
            "redis.call('SET', KEYS[1], <-99..99> / 8) return redis.call('GET', KEYS[1])",
            "redis.call('SET', KEYS[1], 2 ^ <0..70>) return redis.call('GET', KEYS[1])",
            "redis.call('APPEND', 'undeclared', 'x') return redis.call('LLEN', KEYS[1])",
            "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end",
            "local reply = redis.pcall('TYPE', KEYS[1]) return {type(reply), reply.ok}",
            "redis.setresp(3) return {type(redis.call('GET', 'missing')), redis.call('ZSCORE', 'zset:0', 'a')}",
            "#!lua flags=no-writes\nreturn redis.call('DEL', KEYS[1])",
            "#!lua\nreturn redis.call('EXISTS', KEYS[1])",
        ], &[]),
        term("conversion", &[
            "return <lua>",
            "return {<lua>, <lua>, <lua>}",
            "redis.setresp(3) return {<lua>, <lua>}",
            "return {tostring(<-999..999> / 7), <-999..999> / 7, tostring(tonumber(ARGV[2]))}",
            "return cjson.encode({<-99..99> / 4, ARGV[1], {key = true}, {}})",
            "return cjson.decode(cjson.encode({ARGV[1], {<-99..99>}}))",
            "return cmsgpack.pack(ARGV[1], <-70000..70000>, 2 ^ <0..62>, {1.5, {a = false}})",
            "return {cmsgpack.unpack(cmsgpack.pack(ARGV, <-200..200>))}",
            "return {struct.unpack('>hsI', struct.pack('>hsI', <-999..999>, 'text', <0..99999>))}",
            "return {bit.tohex(bit.bxor(<-999..999>, 255)), bit.lshift(<-9..9>, <0..40>), bit.bswap(<0..999>)}",
            "return {redis.sha1hex(ARGV[1]), string.format('%5.2f %q', <-99..99> / 3, ARGV[1])}",
        ], &[]),
        term("lua", &[
            "nil", "true", "false", "<-9..9>", "<-9..9>.7", "ARGV[1]", "{}", "{1, {2}}", "{ok = 'fine'}",
            "{err = 'MINE wrong'}", "{double = <-9..9>.5}", "{map = {a = 1}}", "{set = {a = true}}",
            "{big_number = '12345678901234567890'}", "{verbatim_string = {format = 'txt', string = 'hi'}}",
            "redis.status_reply('DONE')", "redis.error_reply('no code')", "{other = 1}",
        ], &[]),
        term("failure", &[
            "return (", "error('oops')", "error({err = 'MINE wrong'})", "return absent", "leak = 1",
            "return nil + 1", "return redis.call()", "return redis.call('NOSUCH')", "return redis.call('GET')",
            "return redis.pcall('GET', {})", "return redis.call('MULTI')", "return redis.call('INCR', KEYS[1])",
            "return cjson.decode('{')", "redis.setresp(4)", "return redis.sha1hex()", "return os.exit()",
            "#!lua flags=nosuch\nreturn 1", "#!nosuch\nreturn 1",
        ], &[]),
        term("library", &[
            "#!lua name=tools\n\
            redis.register_function('store', function(keys, args) return redis.call('SET', keys[1], args[1]) end)\n\
            redis.register_function{function_name = 'fetch', flags = {'no-writes'},\n\
            callback = function(keys) return redis.call('GET', keys[1]) end}",
            "#!lua name=other\nredis.register_function('fetch', function() return 0 end)",
        ], &["return 1", "#!lua\nreturn 1", "#!lua name=empty\nlocal unused", "#!lua name=broken\nreturn ("]),
    ],
    lines: &[
        "!EVAL <relay> 0 %",
        "!EVAL <relay> 0 %",
        "(EVAL|EVAL_RO) <script> #{<key>} [{<value>}]",
        "(EVAL|EVAL_RO) <script> 1 <string> <value> <integer>",
        "EVAL <conversion> 0 <value> <float>",
        "EVAL <conversion> 0 <value> <float>",
        "EVAL <failure> 1 <key>",
        "(SCRIPT LOAD (<script>|<one>)|SCRIPT EXISTS {<sha>}|(EVALSHA|EVALSHA_RO) <sha> 0)",
        "(SCRIPT LOAD <one>|SCRIPT FLUSH [(SYNC|ASYNC)])",
        "(FUNCTION LOAD [REPLACE] <library>|FUNCTION LOAD <library>|FUNCTION DELETE \
            (tools|other))",
        "(FCALL|FCALL_RO) (fetch|store|absent) #{<string>}*1 <value>",
    ],
};

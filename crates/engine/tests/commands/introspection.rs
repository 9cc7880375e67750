use mooli_transcript::transcript;

#[test]
fn info_gives_redis_shape() {
    transcript(
        r#"
        > COMMAND INFO MSET get|x
        [["mset", -3, [write, denyoom], 1, -1, 2, [@write, @string, @slow], [], [["flags", [OW, update], "begin_search", ["type", "index", "spec", ["index", 1]], "find_keys", ["type", "range", "spec", ["lastkey", -1, "keystep", 2, "limit", 0]]]], []], nil]
        > COMMAND INFO rename
        [["rename", 3, [write], 1, 2, 1, [@keyspace, @write, @slow], ...]]
        > COMMAND INFO msetex
        [["msetex", -4, [write, denyoom, movablekeys], 0, 0, 0, ...]]
        > COMMAND INFO config|get
        [["config|get", -3, [admin, noscript, loading, stale], 0, 0, 0, [@admin, @slow, @dangerous], [], [], []]]
        > COMMAND LIST FILTERBY PATTERN CONFIG|RE*
        ["config|resetstat", "config|rewrite"]
        > COMMAND LIST FILTERBY ACLCAT nope
        []
        "#,
    );
}

#[test]
fn keys_are_picked_out_of_calls() {
    transcript(
        r#"
        > COMMAND GETKEYS MSET a 1 b 2
        ["a", "b"]
        > COMMAND GETKEYSANDFLAGS SET a 1
        [["a", [OW, update]]]
        > COMMAND GETKEYSANDFLAGS SET a 1 GET
        [["a", [RW, access, update]]]
        > COMMAND GETKEYS PING
        (error) ERR The command has no key arguments
        > COMMAND GETKEYS GET
        (error) ERR Invalid number of arguments specified for command
        > COMMAND GETKEYS MSETEX 9 a 1
        (error) ERR Invalid arguments specified for command
        > COMMAND GETKEYS NOPE a
        (error) ERR Invalid command specified
        "#,
    );
}

#[test]
fn docs_follow_the_declared_syntax() {
    transcript(
        r#"
        > COMMAND DOCS mset nope
        ["mset", ["summary", ..., "group", "string", "arguments", [["name", "key-block", "type", "block", "flags", [multiple], "arguments", [["name", "key", "type", "key", "display_text", "key"], ["name", "value", "type", "string", "display_text", "value"]]]]]]
        > COMMAND DOCS acl|log
        ["acl|log", [..."arguments", [["name", "count-choice", "type", "oneof", "flags", [optional], "arguments", [["name", "count", ...], ["name", "reset", "type", "pure-token", "token", "RESET"]]]]]]
        > COMMAND DOCS command|info
        ["command|info", [..."display_text", "command-name", "flags", [optional, multiple]]]]]
        "#,
    );
}

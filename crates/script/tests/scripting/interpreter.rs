//! The shortcuts in the interpreter give what the long way gives.

use crate::{eval, expect, rig};

#[test]
fn calls_computed_in_place_agree_with_real_ones() {
    let script = "
        local values = {0, -1 / math.huge, 1.5, -2.5, 0/0, 1/0, 2^60, '7', ' 0x1f ', '1e2', '1\\0', '', 'x', {}, false}
        local function shown(ok, ...) return ok and select('#', ...) .. tostring((...)) end
        local count = 0
        for _, f in ipairs{tonumber, math.floor, math.ceil, math.min, math.max} do
            for _, a in ipairs(values) do
                local one = shown(pcall(f, a))
                assert(one == shown(pcall(function() local r = f(a) return r end)))
                assert(one == shown(pcall(function() return unpack({f(a)}, 1, 1) end)))
                for _, b in ipairs(values) do
                    assert(shown(pcall(f, a, b)) == shown(pcall(function() return (f(a, b)) end)))
                    count = count + 1
                end
            end
        end
        local first, second = math.max(1, 2)
        return {count, first, second == nil, select('#', tonumber('3'))}";
    assert_eq!(eval(&mut rig(), script, &[]), "[1125, 2, 1, 1]");
}

#[test]
fn strings_of_every_length_are_interned_and_serve_as_keys() {
    let script = "
        local seen, count = {}, 0
        for length = 0, 100 do
            for at = 0, length do
                local function make() return ('a'):rep(at) .. ('b'):rep(length - at) end
                assert(seen[make()] == nil)
                seen[make()] = at
                assert(seen[make()] == at)
            end
        end
        for _ in pairs(seen) do count = count + 1 end
        return count";
    expect(&mut rig(), &[(script, "(integer) 5151")]);
}

#[test]
fn pairs_visits_keys_in_the_order_of_redis() {
    let script = "
        local t, order = {}, {}
        for _, length in ipairs{1, 2, 5, 9, 17, 33, 70, 300, 1000} do t[('k'):rep(length)] = length end
        for _, length in pairs(t) do order[#order + 1] = length end
        return order";
    expect(&mut rig(), &[(script, "[5, 70, 17, 33, 1000, 1, 2, 300, 9]")]);
}

#[test]
fn buffers_take_pieces_across_their_ends() {
    let script = "
        for _, length in ipairs{0, 1, 2047, 2048, 2049, 4096, 10000} do
            local piece = ('xyz'):rep(length):sub(1, length)
            assert(table.concat({'a', 'b', 'c'}, piece) == 'a' .. piece .. 'b' .. piece .. 'c')
        end
        return 'same'";
    expect(&mut rig(), &[(script, "same")]);
}

#[test]
fn the_longest_numbers_reach_a_command_whole() {
    let script = "
        local n = -1.2345678901234567e23
        redis.call('RPUSH', 'l', n, n, n, n, n, n, n, n, n, n, n, -1 / math.huge)
        return redis.call('LRANGE', 'l', -2, -1)";
    expect(&mut rig(), &[(script, r#"["-123456789012345670000000", "0"]"#)]);
}

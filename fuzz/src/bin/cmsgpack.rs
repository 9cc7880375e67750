//! Lua's `cmsgpack`. Its three ways to unpack must agree, and it must read back what it writes.

#![no_main]

use mooli_fuzz::engine::eval;
use mooli_fuzz::promptly;

const SCRIPT: &str = "
    local input, limit, start = ARGV[1], ARGV[2]:byte() - 2, ARGV[3]:byte() - 2
    local function counted(...) return select('#', ...), {...} end
    -- Tables as keys cannot be compared, and deep ones are packed as nil.
    local function comparable(value, depth)
        if type(value) ~= 'table' then return true end
        for key, item in pairs(value) do
            if type(key) == 'table' or not comparable(item, depth + 1) then return false end
        end
        return depth < 16
    end

    pcall(cmsgpack.unpack_limit, input, limit, start)
    local count, results = counted(pcall(cmsgpack.unpack, input))
    if not results[1] then return end
    local offset = 0
    for position = 2, count do
        local value, one = results[position], nil
        offset, one = cmsgpack.unpack_one(input, offset)
        local packed = cmsgpack.pack(value)
        if comparable(value, 0) then
            assert(same(value, one) and same(value, cmsgpack.unpack(packed)))
        end
    end
    assert(count == 1 or offset == -1)";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [limit, start, packed @ ..] = input else { return };
    promptly(|| drop(eval(SCRIPT, &[packed, &[*limit], &[*start]])));
});

//! cjson, cmsgpack, struct and bit: known answers, round trips, and input that is noise.

use crate::{eval, expect, rig};

#[test]
fn cjson_gives_known_answers() {
    expect(
        &mut rig(),
        &[
            (
                r#"return cjson.encode{1.5, 'a/\n\127', {}, cjson.null, true} == '[1.5,"a\\/\\n\\u007f",{},null,true]'"#,
                "1",
            ),
            ("return cjson.encode{[1] = 1, [4] = 2^53}", "[1,null,null,9.007199254741e+15]"),
            ("cjson.encode{[100] = 1}", "Cannot serialise table: excessively sparse array"),
            ("cjson.encode(0/0)", "Cannot serialise number: must not be NaN or Inf"),
            (r#"return cjson.decode('"\\ud83d\\ude00"')"#, r"\xf0\x9f\x98\x80"),
            (r#"return cjson.decode('"a\\u0041\\/b\\u00e9c"')"#, r"aA/b\xc3\xa9c"),
            (r#"cjson.decode('"ab')"#, "found unexpected end of string at character 4"),
            (r#"cjson.decode('"a\\nb')"#, "found unexpected end of string at character 6"),
            (r#"cjson.decode('"\\ud83d"')"#, "found invalid unicode escape code at character 2"),
            (
                "cjson.decode('[1 2]')",
                "Expected comma or array end but found T_NUMBER at character 4",
            ),
            (
                "local c = cjson.new() c.decode_array_with_array_mt(true) return c.encode(c.decode('[]')) .. cjson.encode(cjson.decode('[]'))",
                "[]{}",
            ),
        ],
    );
}

#[test]
fn binary_libraries_give_known_answers() {
    expect(
        &mut rig(),
        &[
            (
                "return cmsgpack.pack({1, -33, 300, 1.5}, {k = true})",
                r#""\x94\x01\xd0\xdf\xcd\x01,\xca?\xc0\x00\x00\x81\xa1k\xc3""#,
            ),
            (r"return {cmsgpack.unpack_one('\1\2', 0)}", "[1, 1]"),
            (r"return {cmsgpack.unpack_limit('\1\2\3', 5, 1)}", "[-1, 2, 3]"),
            (r"cmsgpack.unpack('\221\255\255\255\255')", "Missing bytes in input."),
            (
                "return struct.pack('>!4bi4c2s', 1, -2, 'abc', 'd')",
                r#""\x01\x00\x00\x00\xff\xff\xff\xfeabd\x00""#,
            ),
            (r"return {struct.unpack('Bc0<h', '\2ab\254\255')}", r#"["ab", -2, 6]"#),
            ("struct.unpack('i4', 'abc')", "data string too short"),
            (
                "return {bit.tobit(2^32 + 5), bit.bnot(0), bit.rshift(-1, 28), bit.arshift(-16, 2), bit.rol(1, 33), bit.bxor(1, 2, 7)}",
                "[5, -1, 15, -4, 2, 4]",
            ),
        ],
    );
}

#[test]
fn random_values_survive_a_round_trip() {
    let script = "
        math.randomseed(ARGV[1])
        local function text()
            local bytes = {}
            for i = 1, math.random(0, 40) do bytes[i] = math.random(0, 255) end
            return string.char(unpack(bytes))
        end
        local function integer(bits) return math.floor((math.random() - 0.5) * 2^bits) end
        local function value(depth)
            local kind = math.random(depth > 2 and 4 or 6)
            if kind <= 4 then
                return ({text(), integer(math.random(44)), integer(20) / 64, math.random() < 0.5})[kind]
            end
            local t = {}
            for i = 1, math.random(0, 18 - 6 * depth) do t[kind == 5 and i or text()] = value(depth + 1) end
            return t
        end
        local function same(a, b)
            if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
            for key in pairs(a) do if not same(a[key], b[key]) then return false end end
            for key in pairs(b) do if a[key] == nil then return false end end
            return true
        end
        local original = value(0)
        assert(same(original, cjson.decode(cjson.encode(original))), 'cjson')
        assert(same(original, cmsgpack.unpack(cmsgpack.pack(original))), 'cmsgpack')
        local size, order = math.random(6), ({'<', '>'})[math.random(2)]
        local format, fields = order .. 'i' .. size .. '!d', {integer(8 * size), math.random()}
        local packed = struct.pack(format, unpack(fields))
        fields[3] = struct.size(format) + 1
        assert(same(fields, {struct.unpack(format, packed)}), 'struct')
        return 1";
    let mut rig = rig();
    for seed in 0..150 {
        assert_eq!(
            eval(&mut rig, script, &[seed.to_string().as_bytes()]),
            "(integer) 1",
            "seed {seed}"
        );
    }
}

/// Feeds `check` strings of random pieces. It must find some good and some bad, and never crash.
fn fuzz(check: &str, pieces: &[&[u8]]) {
    let mut random = fastrand::Rng::with_seed(4);
    let mut noise = || -> Vec<u8> {
        let mut piece = || match random.u8(..10) {
            0 => vec![random.u8(..)],
            _ => random.choice(pieces).unwrap().to_vec(),
        };
        let most: Vec<_> = (0..8).map(|_| piece()).collect();
        most[..random.usize(1..=8)].concat()
    };
    let inputs: Vec<_> = (0..10_000).map(|_| noise()).collect();
    let script = format!(
        "local good, bad = 0, 0
        local function accepts(input) {check} end
        for _, input in ipairs(ARGV) do
            if accepts(input) then good = good + 1 else bad = bad + 1 end
        end
        return good > 100 and bad > 100"
    );
    let inputs: Vec<_> = inputs.iter().map(Vec::as_slice).collect();
    assert_eq!(eval(&mut rig(), &script, &inputs), "(integer) 1");
}

#[test]
fn cjson_takes_any_input() {
    let pieces = r#"{ } [ ] : , "a" "a": " \ \u d83d de00 1 - . e 0x true null inf"#;
    let check = "
        local ok, value = pcall(cjson.decode, input)
        assert(ok or value:find('^Expected') or value:find('UTF'), input)
        return ok";
    fuzz(check, &pieces.split(' ').map(str::as_bytes).collect::<Vec<_>>());
}

#[test]
fn cmsgpack_takes_any_input() {
    let tags: Vec<u8> = (0xc0..=0xdf).chain([0, 1, 0x81, 0x82, 0x91, 0x92, 0xa1, 0xff]).collect();
    let check = "
        local ok, value = pcall(cmsgpack.unpack, input)
        if ok and type(value) ~= 'table' then
            local packed = cmsgpack.pack(value)
            assert(value ~= value or cmsgpack.unpack(packed) == value, input)
        end
        return ok";
    fuzz(check, &tags.chunks(1).collect::<Vec<_>>());
}

#[test]
fn struct_takes_any_format() {
    let check = "
        pcall(struct.unpack, input, input:rep(3), #input - 3)
        local fixed, size = pcall(struct.size, input)
        local ok, packed = pcall(struct.pack, input, 1, -1, 2^70, '12', 0/0, 3, 4, 5)
        assert(not (ok and fixed) or #packed == size, input)
        return ok";
    fuzz(check, &b"bBhHiIlLTfdxcs<>! 012489".chunks(1).collect::<Vec<_>>());
}

//! What the sweep sends: for each family its data, and a line for each row.
//!
//! A line is a mark and an operation that leaves the data at its size. Rows run in
//! order, so those that replace the original elements come last.
//!
//! | Mark | The row runs at |
//! |---|---|
//! | `=` | The first size only |
//! | `#` | Every number of elements |
//! | `*` | Every number of elements and every length of value |
//! | `?` | The same as `#`, and its replies may hold nulls |
//!
//! The placeholders are listed in `plan`.

/// A number of elements, and the bytes in each.
pub type Size = (u64, usize);

pub struct Family {
    pub name: &'static str,
    pub sizes: &'static [Size],
    /// Pads the names of elements. A digit makes them integers.
    pub padding: &'static str,
    /// Sent once for each element.
    pub fill: &'static str,
    /// Sent once after that.
    pub finish: &'static str,
    /// Its reply must be the same after each row.
    pub invariant: &'static str,
    pub rows: &'static str,
}

const KB: usize = 1 << 10;
const MB: usize = 1 << 20;
const COUNTS: &[Size] = &[(10, 16), (100, 16), (10_000, 16), (1_000_000, 16)];
const BOTH: &[Size] = &[(10, 16), (100, 16), (10_000, 16), (1_000_000, 16), (10, KB), (10, MB)];

const BASE: Family =
    Family { name: "", sizes: BOTH, padding: "m", fill: "", finish: "", invariant: "", rows: "" };

pub const FAMILIES: &[Family] = &[
    Family {
        name: "strings",
        sizes: &[(10, 16), (1_000_000, 16), (10, KB), (10, 64 * KB), (10, MB)],
        fill: "SET $K $V",
        invariant: "STRLEN k000000000001",
        rows: "
            * GET $K
            * SET $K $V
            * SET $K $V XX GET
            * GETSET $K $V
            * GETDEL $K; SETNX $K $V
            * MGET [10 k{other}]
            * MSET [10 k{other} $V]
            = MSETNX [10 t% $V]; DEL [10 t%]
            # MSETEX 10 [10 k{other} $V] EX 9000
            # SETEX $K 9000 $V
            # PSETEX $K 9000000 $V
            * GETEX $K EX 9000; GETEX $K PERSIST
            * STRLEN $K
            * GETRANGE $K 2 9
            * SUBSTR $K 1 -2
            * SETRANGE $K 4 abcdefgh
            * APPEND t $V; APPEND t $V; APPEND t $V; DEL t
            * COPY $K t; [15 APPEND t {16B};] DEL t
            * DIGEST $K
            = SET t same; DELEX t IFEQ same
            = SET t same; DELIFEQ t same
            * COPY $K t REPLACE
            * RENAME $K t; RENAME t $K
            * MOVE $K 1; SELECT 1; MOVE $K 0; SELECT 0
            * EXPIRE $K 9000; PERSIST $K
            * DUMP k000000000001
            * RESTORE t 0 $DUMP(k000000000001) REPLACE
            = RESTORE-ASKING t 0 $DUMP(k000000000001) REPLACE",
        ..BASE
    },
    Family {
        name: "counters",
        sizes: &[(10, 16), (1_000_000, 16)],
        fill: "SET $K {1000..9999}",
        invariant: "DBSIZE",
        rows: "
            # INCR $K
            = DECR $K
            = INCRBY $K 1000
            = DECRBY $K 1000
            # INCREX $K BYINT 2 EX 9000
            # INCRBYFLOAT $K 0.37",
        ..BASE
    },
    Family {
        name: "subsequences",
        sizes: &[(2, 16), (2, KB)],
        fill: "SET $K $V",
        invariant: "DBSIZE",
        rows: "
            * LCS k000000000000 k000000000001
            * LCS k000000000000 k000000000001 LEN
            * LCS k000000000000 k000000000001 IDX WITHMATCHLEN",
        ..BASE
    },
    Family {
        name: "keys",
        sizes: &[(10, 16), (10_000, 16), (1_000_000, 16)],
        fill: "SET $K $V EX 9000",
        invariant: "DBSIZE",
        rows: "
            # EXISTS $K
            # EXISTS [10 k{other}]
            # TOUCH [10 k{other}]
            = TYPE $K
            # TTL $K
            = PTTL $K
            = EXPIRETIME $K
            = PEXPIRETIME $K
            # EXPIRE $K {9000..9999}
            = PEXPIRE $K {9000000..9999999}
            = EXPIREAT $K 90000{10000..99999}
            = PEXPIREAT $K 90000{10000000..99999999}
            = OBJECT ENCODING $K
            = OBJECT IDLETIME $K
            = OBJECT REFCOUNT $K
            = MEMORY USAGE $K
            # DBSIZE
            # RANDOMKEY
            # SCAN {100000..999999}
            # SCAN {100000..999999} COUNT 1000
            # SCAN {100000..999999} COUNT 1000 MATCH *77 TYPE string
            # KEYS *
            # KEYS k*777*
            # RENAMENX $K t; RENAMENX t $K
            # DEL $K; SET $K $V
            # UNLINK $K; SET $K $V",
        ..BASE
    },
    Family {
        name: "frequencies",
        sizes: &[(10, 16)],
        fill: "SET $K $V",
        finish: "CONFIG SET maxmemory-policy allkeys-lfu",
        invariant: "DBSIZE",
        rows: "= OBJECT FREQ $K",
        ..BASE
    },
    Family {
        name: "bitmaps",
        sizes: &[(4, 16), (4, KB), (4, MB)],
        fill: "SET $K $V",
        finish: "SETRANGE zeros $B x",
        invariant: "STRLEN k000000000001",
        rows: "
            * GETBIT $K {10..99}
            * SETBIT $K {10..99} {0..1}
            * BITCOUNT $K
            * BITCOUNT $K 3 -3 BIT
            * BITPOS zeros 1
            * BITOP AND t $K k{other}
            * BITOP OR t [4 k00000000000%]
            * BITOP XOR t $K k{other}
            * BITOP NOT t $K
            * BITFIELD $K INCRBY u8 {10..99} 1 SET i16 {10..99} 7
            * BITFIELD_RO $K [10 GET u8 {10..99}]",
        ..BASE
    },
    Family {
        name: "hyperloglogs",
        sizes: &[(10, 16), (1000, 16), (10_000, 16), (1_000_000, 16), (10, KB)],
        fill: "PFADD k $M; PFADD b $O",
        invariant: "PFCOUNT k",
        rows: "
            * PFADD k $M
            # PFADD k [100 $O]
            # PFCOUNT k
            # PFCOUNT k b
            # PFMERGE t k b
            # COPY k t REPLACE; PFADD t [10 $X%]; PFCOUNT t
            = PFADD u [100 $X%]; DEL u",
        ..BASE
    },
    Family {
        name: "hashes",
        fill: "HSET k $F $V",
        finish: "HSET k integer 1 float 1.5",
        invariant: "HLEN k",
        rows: "
            * HGET k $F
            * HMGET k [10 f{other}]
            # HEXISTS k $F
            # HSTRLEN k $F
            = HLEN k
            * HGETALL k
            # HKEYS k
            # HVALS k
            # HSCAN k {100000..999999} COUNT 100
            # HSCAN k 0 COUNT 100 MATCH *7 NOVALUES
            # HRANDFIELD k
            # HRANDFIELD k 8 WITHVALUES
            # HRANDFIELD k -100
            # HRANDFIELD k $HALF
            * HSET k $F $V
            # HMSET k [10 f{other} $V]
            # HINCRBY k integer 1
            # HINCRBYFLOAT k float 0.37
            * HDEL k $F; HSETNX k $F $V
            # HGETDEL k FIELDS 1 $F; HSET k $F $V
            = HSET t [10 f% $V]; DEL t
            = HSET t [100 f% $V]; DEL t
            = HSET t [1000 f% $V]; DEL t
            * COPY k t; DEL t
            * DUMP k
            * RESTORE t 0 $DUMP(k) REPLACE
            # RENAME k u; RENAME u k
            # MEMORY USAGE k",
        ..BASE
    },
    Family {
        name: "deadlines",
        sizes: COUNTS,
        fill: "HSETEX k EX {9000..9999} FIELDS 1 $F $V",
        invariant: "HLEN k",
        rows: "
            # HGET k $F
            # HGETALL k
            # HRANDFIELD k 8
            # HTTL k FIELDS 1 $F
            # HPTTL k FIELDS 10 [10 f{other}]
            = HEXPIRETIME k FIELDS 1 $F
            = HPEXPIRETIME k FIELDS 1 $F
            # HEXPIRE k {9000..9999} FIELDS 1 $F
            # HPEXPIRE k {9000000..9999999} FIELDS 10 [10 f{other}]
            = HEXPIREAT k 90000{10000..99999} FIELDS 1 $F
            = HPEXPIREAT k 90000{10000000..99999999} FIELDS 1 $F
            # HPERSIST k FIELDS 1 $F; HEXPIRE k {9000..9999} FIELDS 1 $F
            # HGETEX k EX {9000..9999} FIELDS 1 $F
            # HSETEX k EX {9000..9999} FIELDS 1 $F $V
            # COPY k t; DEL t
            # DUMP k
            # RESTORE t 0 $DUMP(k) REPLACE",
        ..BASE
    },
    Family {
        name: "lists",
        fill: "RPUSH k $M",
        invariant: "LLEN k",
        rows: "
            = LLEN k
            * LINDEX k $P
            # LRANGE k 0 99
            # LRANGE k $HALF $HALF
            * LRANGE k 0 -1
            * LPOS k $M
            # LPOS k $M RANK -1 COUNT 0
            * LINSERT k BEFORE $M $X; LREM k 1 $X
            # LREM k 0 absent
            * LMOVE k k LEFT RIGHT
            # RPOPLPUSH k other; RPOPLPUSH other k
            = BLMOVE k k LEFT RIGHT 1
            = BRPOPLPUSH k k 1
            * COPY k t; DEL t
            # COPY k t; LTRIM t $HALF -2; DEL t
            * DUMP k
            * RESTORE t 0 $DUMP(k) REPLACE
            # SORT_RO k ALPHA DESC LIMIT 0 10
            * LSET k $P $V
            * LPUSH k $V; RPOP k
            * RPUSH k $V; LPOP k
            # LPUSHX k $V; LTRIM k 0 -2
            = RPUSHX k $V; BLPOP k 1
            = RPUSH k $V; BRPOP k 1
            # RPUSH k [100 $V]; LPOP k 100
            # LPUSH k [10 $V]; LMPOP 1 k RIGHT COUNT 10
            = LPUSH k [10 $V]; BLMPOP 1 1 k LEFT COUNT 10",
        ..BASE
    },
    Family {
        name: "sorting",
        sizes: COUNTS,
        fill: "RPUSH k {other}; SET w{key} {100000..999999}",
        invariant: "LLEN k",
        rows: "
            # SORT k
            # SORT k LIMIT 0 10
            # SORT k ALPHA STORE t
            # SORT k BY w* LIMIT 0 100 GET w*
            # SORT k BY nosort GET w*",
        ..BASE
    },
    Family { name: "sets", ..SETS },
    Family { name: "integer-sets", sizes: COUNTS, padding: "1", ..SETS },
    Family {
        name: "sorted-sets",
        fill: "ZADD k $S $M; ZADD b $S $O",
        finish: "ZADD few 1 $M 2 other",
        invariant: "ZCARD k",
        rows: "
            = ZCARD k
            * ZSCORE k $M
            # ZMSCORE k [10 $O]
            * ZRANK k $M
            # ZREVRANK k $M WITHSCORE
            # ZCOUNT k $S +inf
            * ZRANGE k 0 -1
            # ZRANGE k 0 -1 WITHSCORES
            # ZREVRANGE k 0 9 WITHSCORES
            # ZRANGEBYSCORE k $S +inf LIMIT 0 100
            # ZRANGEBYSCORE k -inf +inf LIMIT $P 10
            # ZREVRANGEBYSCORE k $S -inf WITHSCORES LIMIT 0 10
            # ZRANGESTORE t k 0 -1
            # ZSCAN k {100000..999999} COUNT 100
            # ZRANDMEMBER k
            # ZRANDMEMBER k 8 WITHSCORES
            # ZRANDMEMBER k -100
            # ZRANDMEMBER k $HALF
            * ZUNION 2 k b
            # ZUNIONSTORE t 2 k b WEIGHTS 1 2
            # ZINTER 2 k b WITHSCORES
            # ZINTERSTORE t 2 k b
            # ZINTERSTORE t 2 k few
            # ZINTERCARD 2 k b
            # ZDIFF 2 k b
            # ZDIFFSTORE t 2 k b
            # ZDIFF 2 k few
            # SORT k BY nosort LIMIT $P 10
            * ZADD k $S $M
            # ZADD k [10 $S $O]
            # ZINCRBY k 1.5 $M
            * ZREM k $M; ZADD k $S $M
            # ZADD k [10 -% $X%]; ZREMRANGEBYSCORE k -inf 0
            # ZADD k [100 -% $X%]; ZREMRANGEBYRANK k 0 99
            = ZADD u [10 $S m%]; DEL u
            = ZADD u [100 $S m%]; DEL u
            = ZADD u [1000 $S m%]; DEL u
            * COPY k u; DEL u
            # COPY k u; ZREMRANGEBYRANK u 1 -2; DEL u
            * DUMP k
            * RESTORE t 0 $DUMP(k) REPLACE
            * ZPOPMIN k; ZADD k $S $X
            # ZPOPMAX k 5; ZADD k [5 $S $X%]
            # ZMPOP 1 k MIN COUNT 5; ZADD k [5 $S $X%]
            = BZPOPMIN k 1; ZADD k $S $X
            = BZPOPMAX k 1; ZADD k $S $X
            = BZMPOP 1 1 k MAX; ZADD k $S $X",
        ..BASE
    },
    Family {
        name: "equal-scores",
        sizes: &[(10, 16), (100, 16), (10_000, 16), (1_000_000, 16), (10_000, KB)],
        fill: "ZADD k 0 $M",
        invariant: "ZCARD k",
        rows: "
            * ZRANK k $M
            * ZLEXCOUNT k ($M +
            * ZRANGEBYLEX k ($M + LIMIT 0 10
            # ZREVRANGEBYLEX k ($M - LIMIT 0 100
            # ZRANGE k - + BYLEX
            * ZREM k $M; ZADD k 0 $M
            # ZADD k [10 0 a%]; ZREMRANGEBYLEX k (a (b
            # ZUNIONSTORE t 1 k
            # RESTORE t 0 $DUMP(k) REPLACE",
        ..BASE
    },
    Family {
        name: "geo",
        sizes: COUNTS,
        fill: "GEOADD k $G $M",
        invariant: "ZCARD k",
        rows: "
            # GEOADD k $G $M
            # GEODIST k $M $O KM
            # GEOHASH k [10 $O]
            # GEOPOS k [10 $O]
            # GEOSEARCH k FROMLONLAT $G BYRADIUS $R KM
            # GEOSEARCH k FROMMEMBER $M BYBOX $R $R KM ASC WITHCOORD WITHDIST
            # GEOSEARCH k FROMLONLAT $G BYRADIUS 200 KM ASC COUNT 10
            # GEOSEARCH k FROMLONLAT $G BYRADIUS 200 KM COUNT 10 ANY
            # GEOSEARCHSTORE t k FROMMEMBER $M BYRADIUS $R KM STOREDIST
            # GEORADIUS k $G $R KM WITHDIST ASC
            = GEORADIUS_RO k $G $R KM WITHHASH
            = GEORADIUSBYMEMBER k $M $R KM STORE t
            = GEORADIUSBYMEMBER_RO k $M $R KM",
        ..BASE
    },
    Family {
        name: "streams",
        padding: "1",
        fill: "XADD k $I field $V other 1",
        finish: "XGROUP CREATE k g 0; XGROUP CREATE k h 0; XREADGROUP GROUP g c STREAMS k >",
        invariant: "XLEN k",
        rows: "
            = XLEN k
            * XRANGE k $I $I
            # XRANGE k $I + COUNT 100
            * XRANGE k - +
            # XREVRANGE k + - COUNT 10
            # XREVRANGE k $I - COUNT 100
            # XREAD COUNT 10 STREAMS k 0
            # XREADGROUP GROUP g c COUNT 10 STREAMS k 0
            # XGROUP SETID k h 0; XREADGROUP GROUP h c COUNT 10 NOACK STREAMS k >
            # XPENDING k g
            # XPENDING k g $I + 100
            # XCLAIM k g c{0..1} 0 $I
            # XAUTOCLAIM k g c 0 $I COUNT 10
            # XACK k g $I; XCLAIM k g c 0 $I FORCE JUSTID
            ? XINFO STREAM k
            ? XINFO STREAM k FULL
            ? XINFO GROUPS k
            = XINFO CONSUMERS k g
            = XGROUP CREATECONSUMER k g new; XGROUP DELCONSUMER k g new
            # XGROUP CREATE k new 0; XREADGROUP GROUP new c COUNT 100 STREAMS k >; XGROUP DESTROY k new
            * COPY k t; DEL t
            * DUMP k
            * RESTORE t 0 $DUMP(k) REPLACE
            = XSETID k $J
            * XADD k $J field $V other 1; XDEL k $J
            # XADD k $J field $V other 1; XDELEX k DELREF IDS 1 $J
            # XADD k $J field $V other 1; XCLAIM k g c 0 $J FORCE JUSTID; XACKDEL k g IDS 1 $J
            * XADD k MAXLEN $C $J field $V other 1
            # [10 XADD k $J% field $V other 1;] XTRIM k MAXLEN $C
            = [10 XADD u MAXLEN ~ 1000 * field $V other 1;] XTRIM u MINID ~ 1",
        ..BASE
    },
];

const SETS: Family = Family {
    fill: "SADD k $M; SADD b $O",
    finish: "SADD few $M 7",
    invariant: "SCARD k",
    rows: "
        = SCARD k
        * SISMEMBER k $M
        # SMISMEMBER k [10 $O]
        * SMEMBERS k
        # SSCAN k {100000..999999} COUNT 100
        # SRANDMEMBER k
        # SRANDMEMBER k 8
        # SRANDMEMBER k -100
        # SRANDMEMBER k $HALF
        * SINTER k b
        # SINTER k few
        # SINTERCARD 2 k b
        # SINTERSTORE t k b
        * SUNION k b
        # SUNIONSTORE t k b
        # SDIFF k b
        # SDIFF k few
        # SDIFFSTORE t k b
        * SADD k $M
        * SREM k $M; SADD k $M
        # SMOVE k u $M; SMOVE u k $M
        = SADD u [10 $X%]; DEL u
        = SADD u [100 $X%]; DEL u
        = SADD u [1000 $X%]; DEL u
        * COPY k u; DEL u
        # COPY k u; SPOP u $HALF; DEL u
        * DUMP k
        * RESTORE t 0 $DUMP(k) REPLACE
        * SPOP k; SADD k $X
        # SPOP k 5; SADD k [5 $X%]",
    ..BASE
};

use mooli_transcript::transcript;

#[test]
fn sparse_and_dense_sketches_count_and_merge() {
    transcript(
        r#"
        > PFADD a x y z
        (integer) 1
        > PFADD a x
        (integer) 0
        > PFCOUNT a
        (integer) 3
        > PFCOUNT a
        (integer) 3
        @ effects
        PFADD a x y z
        PFCOUNT a
        @ config hll-sparse-max-bytes 0
        > PFADD b z
        (integer) 1
        > PFADD b w
        (integer) 1
        > PFCOUNT a b missing
        (integer) 4
        > PFMERGE a b
        OK
        > STRLEN a
        (integer) 12304
        > PFCOUNT a
        (integer) 4
        # A replay runs with the default setting, so it would choose the other encoding.
        > DEL a b
        (integer) 2
        "#,
    );
}

#[test]
fn other_strings_are_refused_and_left_alone() {
    transcript(
        r#"
        > SET text hello
        OK
        > PFADD text a
        (error) WRONGTYPE Key is not a valid HyperLogLog string value.
        > PFADD h
        (integer) 1
        > APPEND h x
        (integer) 19
        > PFCOUNT h
        (error) INVALIDOBJ Corrupted HLL object detected
        > PFMERGE out h
        (error) INVALIDOBJ Corrupted HLL object detected
        > EXISTS out
        (integer) 0
        "#,
    );
}

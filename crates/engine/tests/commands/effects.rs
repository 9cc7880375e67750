//! What writers do when nothing else takes their effects away.

use mooli_transcript::Rig;

#[test]
fn a_writer_far_ahead_of_the_stream_hands_its_effects_over_itself() {
    let (mut rig, value) = (Rig::new(|_| {}), vec![b'v'; 1 << 20]);
    let engine = rig.engine.clone();
    let mut lag_after_write = |_| {
        rig.call("", &[b"SET", b"k", &value]);
        engine.effects.head() - engine.effects.safe()
    };
    assert_eq!((0..20).map(&mut lag_after_write).max(), Some(7));
}

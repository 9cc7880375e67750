use mooli_engine::settings::Rejected;
use mooli_engine::state::Conditions;
use mooli_transcript::{transcript, transcript_with};

#[test]
fn set_changes_everything_or_nothing() {
    transcript(
        r#"
        > CONFIG SET maxmemory-samples 7 lua-time-limit 10
        OK
        > CONFIG SET maxmemory-samples 8 timeout x
        (error) ERR CONFIG SET failed (possibly related to argument 'timeout') - argument couldn't be parsed into an integer
        > CONFIG SET maxmemory-samples 8 timeout
        (error) ERR syntax error
        > CONFIG GET maxmemory-samples busy-* maxmemory-s*
        ["maxmemory-samples", "7", "busy-reply-threshold", "10"]
        > CONFIG SET dir /
        (error) ERR CONFIG SET failed (possibly related to argument 'dir') - can't set protected config
        > CONFIG REWRITE
        (error) ERR The server is running without a config file
        "#,
    );
}

#[test]
fn a_listener_can_veto_the_whole_change() {
    transcript_with(
        |engine| {
            engine.settings.listen(|_, _, new| match new.port {
                1 => Err(Rejected { setting: "port", cause: "taken".into() }),
                _ => Ok(()),
            });
        },
        r#"
        > CONFIG SET requirepass secret port 1
        (error) ERR CONFIG SET failed (possibly related to argument 'port') - taken
        b> CONFIG GET requirepass port
        ["requirepass", "", "port", "6379"]
        "#,
    );
}

#[test]
fn the_files_cannot_change_while_they_load() {
    transcript_with(
        |engine| engine.state.set(Conditions::LOADING, true),
        r#"
        > CONFIG SET AppendOnly no
        (error) LOADING Redis is loading the dataset in memory
        > CONFIG SET loglevel debug
        OK
        "#,
    );
}

//! Scripting as a client sees it.

mod busy;
mod codecs;
mod debugger;
mod eval;
mod functions;
mod interpreter;
mod sandbox;

use mooli_transcript::Rig;

#[track_caller]
fn transcript(text: &str) {
    mooli_transcript::transcript_with(mooli_script::install, text);
}

fn rig() -> Rig {
    Rig::new(mooli_script::install)
}

/// The reply to `script`, which gets `args` as its ARGV.
fn eval(rig: &mut Rig, script: &str, args: &[&[u8]]) -> String {
    rig.call("", &[&[b"EVAL", script.as_bytes(), b"0"], args].concat()).concat()
}

/// Runs the scripts in turn on one server; each reply must contain the text beside its script.
#[track_caller]
fn expect(rig: &mut Rig, cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let actual = eval(rig, script, &[]);
        assert!(
            actual.contains(expected),
            "{script}\nexpected: {expected}\n  actual: {actual:.300}"
        );
    }
}

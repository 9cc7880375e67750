//! Clients that cache what they read. Once a write is acknowledged, its invalidation arrives no
//! later than the reply to their next command.

use std::collections::HashMap;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;

use crate::link::count;
use crate::stage::Stage;

const KEYS: usize = 50;
const MODES: [&str; 2] = ["ON", "ON BCAST PREFIX tracked:"];

pub fn play(stage: &Stage) -> String {
    let versions = [0; KEYS].map(AtomicI64::new);
    let (invalidations, writes) = stage.beside(
        || stage.crew(MODES.len(), |mode| read(stage, MODES[mode], &versions)),
        || {
            let mut link = stage.link();
            stage.repeat(120, |rng| {
                let index = rng.usize(..KEYS);
                versions[index].store(call!(link, "INCR tracked:{index}").integer(), SeqCst);
            })
        },
    );
    format!("{writes} writes, invalidations {invalidations:?}")
}

/// Returns how many invalidations came.
fn read(stage: &Stage, mode: &str, versions: &[AtomicI64; KEYS]) -> usize {
    let (mut link, mut local, mut invalidations) = (stage.link().resp3(), HashMap::new(), 0);
    call!(link, "CLIENT TRACKING {mode}");
    stage.repeat(120, |rng| {
        let acknowledged = versions.each_ref().map(|version| version.load(SeqCst));
        let index = rng.usize(..KEYS);
        let version = count(&call!(link, "GET tracked:{index}"));
        for push in link.pushes.drain(..) {
            for key in push.items()[1].items() {
                local.remove(key.text());
                invalidations += 1;
            }
        }
        local.insert(format!("tracked:{index}"), (index, version));
        for (key, (index, version)) in &local {
            assert!(*version >= acknowledged[*index], "{key} was not invalidated under {mode}");
        }
    });
    invalidations
}

//! Multi-key commands from four real threads give histories that one thread could have.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use mooli_engine::{Engine, Executor, Origin, Session};
use mooli_resp::Reply;
use mooli_testkit::linearizable::{Operation, is_linearizable};
use mooli_transcript::{Rig, render};

const KEYS: usize = 4;
type State = [Option<u32>; KEYS];

#[derive(Clone, Copy, Debug)]
enum Action {
    Mset(usize, usize, u32),
    Mget,
    Rename(usize, usize),
    /// In one transaction, reads the first key and increments the second.
    Exec(usize, usize),
}

impl Action {
    fn request(self) -> String {
        match self {
            Self::Mset(a, b, value) => format!("MSET k{a} {value} k{b} {value}\r\n"),
            Self::Mget => "MGET k0 k1 k2 k3\r\n".into(),
            Self::Rename(from, to) => format!("RENAME k{from} k{to}\r\n"),
            Self::Exec(a, b) => format!("MULTI\r\nGET k{a}\r\nINCR k{b}\r\nEXEC\r\n"),
        }
    }

    /// The last reply that a single thread would give.
    fn apply(self, state: &mut State) -> String {
        let show = |value: Option<u32>| value.map_or("nil".into(), |value| format!("\"{value}\""));
        match self {
            Self::Mset(a, b, value) => (state[a], state[b]) = (Some(value), Some(value)),
            Self::Mget => return format!("[{}]", state.map(show).join(", ")),
            Self::Rename(from, _) if state[from].is_none() => {
                return "(error) ERR no such key".into();
            }
            Self::Rename(from, to) => state[to] = state[from].take(),
            Self::Exec(a, b) => {
                let (read, count) = (show(state[a]), state[b].get_or_insert(0));
                *count += 1;
                return format!("[{read}, {count}]");
            }
        }
        "OK".into()
    }
}

fn client(engine: &Engine, clock: &AtomicU64, seed: u64) -> Vec<Operation<(Action, String)>> {
    let (mut executor, mut rng) = (Executor::new(engine), fastrand::Rng::with_seed(seed));
    let mut session = Session::internal(engine, Origin::Client);
    let operate = |_| {
        let (a, b) = (rng.usize(..KEYS), rng.usize(..KEYS));
        let actions = [
            Action::Mset(a, b, rng.u32(..1 << 30)),
            Action::Mget,
            Action::Rename(a, b),
            Action::Exec(a, b),
        ];
        let action = rng.choice(actions).unwrap();
        let (request, mut reply, mut done) = (action.request(), Reply::default(), 0);
        let called = clock.fetch_add(1, Ordering::SeqCst);
        while done < request.len() {
            done += executor
                .run(&mut session, &request.as_bytes()[done..], &mut reply, &mut ())
                .consumed;
        }
        let returned = Some(clock.fetch_add(1, Ordering::SeqCst));
        Operation { called, returned, what: (action, render(&reply.bytes).pop().unwrap()) }
    };
    (0..1500).map(operate).collect()
}

#[test]
fn histories_are_linearizable_and_their_effects_replay() {
    for round in 0..4u64 {
        let (mut rig, clock, start) = (Rig::new(|_| {}), AtomicU64::new(0), Barrier::new(4));
        let (engine, clock, start) = (&*rig.engine, &clock, &start);
        let mut history: Vec<_> = thread::scope(|scope| {
            let spawn = |number: u64| {
                scope.spawn(move || {
                    start.wait();
                    client(engine, clock, round * 4 + number)
                })
            };
            [0, 1, 2, 3].map(spawn).into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        let step = |state: &State, (action, reply): &(Action, String)| {
            let mut after = *state;
            (action.apply(&mut after) == *reply).then_some(after)
        };
        assert!(is_linearizable(&history, [None; KEYS], step), "round {round}");
        rig.check_replay(|_| {});

        let read =
            history.iter_mut().find(|operation| matches!(operation.what.0, Action::Mget)).unwrap();
        read.what.1 = r#"["0", "0", "0", "0"]"#.into();
        assert!(!is_linearizable(&history, [None; KEYS], step), "a false read must be noticed");
    }
}

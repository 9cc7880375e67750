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
    Del(usize),
    Dbsize,
    /// The keys that exist, of those that match `k[ab]`.
    Keys(usize, usize),
    /// In one transaction, counts the keys and reads one.
    CountAndGet(usize),
}

impl Action {
    fn request(self) -> String {
        match self {
            Self::Mset(a, b, value) => format!("MSET k{a} {value} k{b} {value}\r\n"),
            Self::Mget => "MGET k0 k1 k2 k3\r\n".into(),
            Self::Rename(from, to) => format!("RENAME k{from} k{to}\r\n"),
            Self::Exec(a, b) => format!("MULTI\r\nGET k{a}\r\nINCR k{b}\r\nEXEC\r\n"),
            Self::Del(a) => format!("DEL k{a}\r\n"),
            Self::Dbsize => "DBSIZE\r\n".into(),
            Self::Keys(a, b) => format!("KEYS k[{a}{b}]\r\n"),
            Self::CountAndGet(a) => format!("MULTI\r\nDBSIZE\r\nGET k{a}\r\nEXEC\r\n"),
        }
    }

    /// The last reply that a single thread would give. For KEYS, it is the keys' digits in order.
    fn apply(self, state: &mut State) -> String {
        let show = |value: Option<u32>| value.map_or("nil".into(), |value| format!("\"{value}\""));
        let size = state.iter().flatten().count();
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
            Self::Del(a) => return format!("(integer) {}", u8::from(state[a].take().is_some())),
            Self::Dbsize => return format!("(integer) {size}"),
            Self::Keys(a, b) => {
                let found = (0..KEYS).filter(|key| [a, b].contains(key) && state[*key].is_some());
                return found.map(|key| key.to_string()).collect();
            }
            Self::CountAndGet(a) => return format!("[{size}, {}]", show(state[a])),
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
            Action::Del(a),
            Action::Dbsize,
            Action::Keys(a, b),
            Action::CountAndGet(a),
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
        let mut last = render(&reply.bytes).pop().unwrap();
        if let Action::Keys(..) = action {
            last = ('0'..='9').filter(|&digit| last.contains(digit)).collect();
        }
        Operation { called, returned, what: (action, last) }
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

//! The locking rule under seeded schedules. The scheduler reports any deadlock.

use std::sync::Arc;

use mooli_engine::locking::{Held, Latch, Stripes};
use shuttle::rand::{Rng, thread_rng};
use shuttle::sync::{Mutex, MutexGuard};

const STRIPES: u8 = 3;
const SCHEDULES: usize = 2000;

struct Scheduled<T>(Mutex<T>);

impl<T> Latch for Scheduled<T> {
    type Value = T;
    type Guard<'a>
        = MutexGuard<'a, T>
    where
        T: 'a;
    type Roaming = Scheduled<()>;

    fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    fn try_lock(&self) -> Option<Self::Guard<'_>> {
        self.0.try_lock().ok()
    }

    /// Never giving up is the harder case: no timeout can hide a deadlock.
    fn lock_briefly(&self) -> Option<Self::Guard<'_>> {
        Some(self.lock())
    }

    fn lock(&self) -> Self::Guard<'_> {
        self.0.lock().unwrap()
    }
}

type Accounts = Stripes<Scheduled<i32>>;

/// Moves money between two stripes, declared or found on the way, or audits them all.
fn transact(accounts: &Accounts) {
    let (mut held, mut rng) = (Held::new(accounts), thread_rng());
    let (from, to) = (rng.gen_range(0..STRIPES), rng.gen_range(0..STRIPES));
    let all: Vec<_> = (0..STRIPES).map(|step| (from + step) % STRIPES).collect();
    let audits = rng.gen_bool(0.3);
    match rng.gen_bool(0.3) {
        true => held.roam().unwrap(),
        false if audits => held.acquire(&all).unwrap(),
        false => held.acquire(&[from, to]).unwrap(),
    }
    if audits {
        assert_eq!(all.iter().map(|&stripe| *held.get_mut(stripe)).sum::<i32>(), 0);
    } else {
        *held.get_mut(from) -= 1;
        shuttle::thread::yield_now();
        *held.get_mut(to) += 1;
    }
    held.release(|_| {});
}

fn explore(work: fn(&Accounts)) {
    let scenario = move || {
        let accounts = Arc::new(Accounts::new(|| 0));
        let spawn = |_| {
            let accounts = accounts.clone();
            shuttle::thread::spawn(move || (0..3).for_each(|_| work(&accounts)))
        };
        [(); 4].map(spawn).into_iter().for_each(|thread| thread.join().unwrap());
    };
    let mut config = shuttle::Config::new();
    (config.stack_size, config.failure_persistence) = (1 << 20, shuttle::FailurePersistence::None);
    let scheduler = shuttle::scheduler::RandomScheduler::new_from_seed(1, SCHEDULES);
    shuttle::Runner::new(scheduler, config).run(scenario);
}

#[test]
fn no_schedule_deadlocks_or_shows_half_a_transaction() {
    explore(transact);
}

#[test]
#[should_panic(expected = "deadlock")]
fn waiting_while_holding_without_the_roaming_lock_is_caught() {
    explore(|accounts| {
        let first = thread_rng().gen_range(0..STRIPES);
        let mut holders = [Held::new(accounts), Held::new(accounts)];
        holders[0].acquire(&[first]).unwrap();
        holders[1].acquire(&[(first + 1) % STRIPES]).unwrap();
    });
}

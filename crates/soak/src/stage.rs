//! What the actors share: the servers, the pace, and the signal to stop.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mooli_testkit::Server;

use crate::Plan;
use crate::link::Link;

/// Plays until the stage closes, makes its last checks, and says what it did.
pub type Actor = fn(&Stage) -> String;

/// An actor that was held up makes good no more than this.
const MAX_ARREARS: Duration = Duration::from_millis(100);

pub struct Stage<'a> {
    pub plan: &'a Plan,
    pub primary: &'a Server,
    pub replica: &'a Server,
    /// The primary's round trips since the monitor last took them.
    pub latencies: Mutex<Vec<Duration>>,
    closed: AtomicBool,
}

/// If its thread fails, ends the run, and the servers so that nobody goes on waiting for them.
struct Alarm<'a>(&'a Stage<'a>);

impl Drop for Alarm<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.closed.store(true, Ordering::Relaxed);
            self.0.primary.signal(libc::SIGKILL);
            self.0.replica.signal(libc::SIGKILL);
        }
    }
}

impl<'a> Stage<'a> {
    pub fn new(plan: &'a Plan, primary: &'a Server, replica: &'a Server) -> Self {
        Self { plan, primary, replica, latencies: Mutex::default(), closed: AtomicBool::new(false) }
    }

    /// Has the actors play for as long as `watch` runs.
    pub fn perform<T>(&self, actors: &[(&str, Actor)], watch: impl FnOnce(&Self) -> T) -> T {
        let (reports, seen) = self.beside(
            || self.crew(actors.len(), |index| actors[index].1(self)),
            || {
                let seen = watch(self);
                self.closed.store(true, Ordering::Relaxed);
                seen
            },
        );
        for ((name, _), report) in actors.iter().zip(reports) {
            println!("{name:>14}: {report}");
        }
        seen
    }

    /// Runs `work` on `count` threads, each with its number.
    pub fn crew<T: Send>(&self, count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        thread::scope(|scope| {
            let work = &work;
            let start = |index| scope.spawn(move || self.guarded(|| work(index)));
            let threads: Vec<_> = (0..count).map(start).collect();
            threads.into_iter().map(|thread| thread.join().expect("a check failed")).collect()
        })
    }

    /// Runs two jobs at once.
    pub fn beside<A: Send, B>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B,
    ) -> (A, B) {
        thread::scope(|scope| {
            let first = scope.spawn(|| self.guarded(first));
            let second = self.guarded(second);
            (first.join().expect("a check failed"), second)
        })
    }

    fn guarded<T>(&self, work: impl FnOnce() -> T) -> T {
        let _alarm = Alarm(self);
        work()
    }

    pub fn is_open(&self) -> bool {
        !self.closed.load(Ordering::Relaxed)
    }

    /// Takes steps at about this rate, at least one, until the stage closes. Returns how many.
    pub fn repeat(&self, per_second: u32, mut step: impl FnMut(&mut Rng)) -> u64 {
        let interval = Duration::from_secs(1).div_f64(f64::from(per_second) * self.plan.scale);
        let (mut rng, mut due, mut steps) = (Rng::new(), Instant::now(), 0);
        while steps == 0 || self.is_open() {
            step(&mut rng);
            steps += 1;
            // Uneven intervals keep actors from falling into step, and let them collide.
            due = due.max(Instant::now() - MAX_ARREARS) + interval.mul_f64(2.0 * rng.f64());
            self.sleep_until(due);
        }
        steps
    }

    /// Returns early if the stage closes.
    pub fn sleep_until(&self, time: Instant) {
        while self.is_open()
            && let Some(left) = time.checked_duration_since(Instant::now())
        {
            thread::sleep(left.min(Duration::from_millis(100)));
        }
    }

    /// A connection to the primary whose round trips count towards the latency.
    pub fn link(&self) -> Link<'_> {
        Link::new(self.primary, Some(&self.latencies))
    }

    /// One that is not timed, for commands that are meant to wait.
    pub fn waiting_link(&self) -> Link<'_> {
        Link::new(self.primary, None)
    }
}

//! Checks that a concurrent history could have happened one operation at a time.
//!
//! This is Wing and Gong's search, remembering the states that it has already tried.

use std::collections::HashSet;
use std::hash::Hash;

/// An operation with its outcome, and the times between which it took effect.
#[derive(Clone, Debug)]
pub struct Operation<T> {
    pub called: u64,
    /// `None` if the outcome is unknown, so that it may take effect at any later time or never.
    pub returned: Option<u64>,
    pub what: T,
}

/// Whether some order of `history`, in keeping with its times, is accepted by `step`, which
/// gives the state after an operation, or `None` if its outcome is impossible in that state.
pub fn is_linearizable<S: Clone + Eq + Hash, T>(
    history: &[Operation<T>],
    initial: S,
    step: impl Fn(&S, &T) -> Option<S>,
) -> bool {
    let mut history: Vec<_> = history.iter().collect();
    history.sort_by_key(|operation| operation.called);
    // A point in the search: all before `next` have been placed, except those in `skipped`.
    let start = (0, Vec::<usize>::new(), initial);
    let (mut seen, mut stack) = (HashSet::new(), vec![start]);
    while let Some((next, skipped, state)) = stack.pop() {
        let (mut horizon, mut choices) = (u64::MAX, Vec::new());
        for index in skipped.iter().copied().chain(next..history.len()) {
            if history[index].called > horizon {
                break;
            }
            horizon = horizon.min(history[index].returned.unwrap_or(u64::MAX));
            choices.push(index);
        }
        if horizon == u64::MAX {
            return true;
        }
        // The most urgent is tried first.
        choices
            .sort_by_key(|&index| std::cmp::Reverse(history[index].returned.unwrap_or(u64::MAX)));
        for index in choices.into_iter().filter(|&index| history[index].called <= horizon) {
            let Some(after) = step(&state, &history[index].what) else { continue };
            let rest = skipped.iter().copied().chain(next..index).filter(|&other| other != index);
            let point = (next.max(index + 1), rest.collect(), after);
            if seen.insert(point.clone()) {
                stack.push(point);
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each operation on a register is its times, whether it writes, and the value.
    fn check(history: &[(u64, Option<u64>, bool, u8)]) -> bool {
        let operation = |&(called, returned, writes, value)| Operation {
            called,
            returned,
            what: (writes, value),
        };
        let history: Vec<_> = history.iter().map(operation).collect();
        is_linearizable(&history, 0, |&state, &(writes, value)| {
            (writes || state == value).then_some(value)
        })
    }

    #[test]
    fn a_read_may_be_stale_only_while_the_write_is_running() {
        assert!(check(&[(0, Some(9), true, 1), (1, Some(2), false, 0), (3, Some(4), false, 1)]));
        assert!(!check(&[(0, Some(9), true, 1), (1, Some(2), false, 1), (3, Some(4), false, 0)]));
        assert!(!check(&[(0, Some(1), true, 1), (2, Some(3), false, 0)]));
    }

    #[test]
    fn an_unanswered_write_may_happen_late_or_never_but_not_early() {
        assert!(check(&[(0, None, true, 1), (1, Some(2), false, 0)]));
        assert!(check(&[(0, None, true, 1), (1, Some(2), false, 0), (3, Some(4), false, 1)]));
        assert!(!check(&[(1, Some(2), false, 1), (3, None, true, 1)]));
    }
}

//! Passing the members of one collection through others, as intersections and differences do.
//!
//! Members go a group at a time. A lookup is a chain of steps that each wait for the last, even in
//! the cache, and only those of different members can overlap.

use mooli_collections::SIFTED_AT_ONCE;

/// Shows to `visit` the `items` that `sift` leaves for all the `sieves`. Counts them up to `limit`,
/// and stops soon after that.
#[inline]
pub fn sift_all<T, S>(
    mut items: impl Iterator<Item = T>,
    sieves: &[S],
    sift: impl Fn(&S, &mut Vec<T>),
    limit: usize,
    mut visit: impl FnMut(&[T]),
) -> usize {
    let (mut group, mut count) = (Vec::with_capacity(SIFTED_AT_ONCE), 0);
    let mut finish = |group: &mut Vec<T>| {
        count += sift_group(group, sieves, &sift, &mut visit);
        count
    };
    if limit == usize::MAX {
        // Nested iterators are quicker when they need not be able to stop.
        items.for_each(|item| {
            group.push(item);
            if group.len() == SIFTED_AT_ONCE {
                finish(&mut group);
            }
        });
    } else {
        let mut size = limit.min(SIFTED_AT_ONCE);
        group.extend(items.by_ref().take(size));
        while group.len() == size && finish(&mut group) < limit {
            size = SIFTED_AT_ONCE.min(2 * size);
            group.extend(items.by_ref().take(size));
        }
    }
    finish(&mut group).min(limit)
}

/// Empties `group`, and counts those that reach `visit`.
#[inline(never)]
fn sift_group<T, S>(
    group: &mut Vec<T>,
    sieves: &[S],
    sift: impl Fn(&S, &mut Vec<T>),
    mut visit: impl FnMut(&[T]),
) -> usize {
    for sieve in sieves {
        if group.is_empty() {
            break;
        }
        sift(sieve, group);
    }
    visit(group);
    group.drain(..).len()
}

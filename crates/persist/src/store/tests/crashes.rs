//! Every step of a server's life fails in turn; then the process or the power goes.

use super::*;

/// Returns how much data must survive a kill, and a power cut.
fn live(disk: &SimulatedDisk, logging: bool) -> (u64, u64) {
    let Ok(mut node) = Node::start(disk, logging) else { return (0, 0) };
    let acts: [fn(&mut Node) -> Result<()>; 12] = [
        Node::sync,
        |_| Ok(()),
        |node| node.save(1),
        Node::sync,
        |node| node.store.stop_logging(),
        |node| node.store.start_logging(),
        |node| node.save(1),
        Node::sync,
        |node| node.save(2),
        Node::sync,
        |node| node.store.stop_logging(),
        |node| node.save(0),
    ];
    for act in acts {
        node.write(2);
        if let Err(Error::Fatal(_)) = act(&mut node) {
            break;
        }
    }
    (node.memory.written, node.memory.synced)
}

fn each_failure(lasting_steps: u64) {
    for (seed, logging) in [(1, true), (2, false)] {
        let mut rng = fastrand::Rng::with_seed(seed);
        // The life starts on what an earlier one left, so that repair is among its steps.
        let earlier = SimulatedDisk::default();
        let mut node = Node::start(&earlier, true).unwrap();
        node.write(1);
        node.sync().unwrap();
        node.write(3);
        let earlier = earlier.after_power_cut(&mut rng);

        let unharmed = earlier.after_kill();
        assert!(live(&unharmed, logging).1 > 50);
        for step in 1..=unharmed.steps() {
            let disk = earlier.after_kill();
            disk.fail_steps(step..step + lasting_steps);
            let (written, synced) = live(&disk, logging);
            let survives = |disk: &SimulatedDisk, promised: u64| {
                let found = found(disk).unwrap_or_else(|error| panic!("step {step}: {error}"));
                assert!(found >= promised.max(2), "step {step}: {found} of {promised}");
            };
            survives(&disk, written);
            (0..4).for_each(|_| survives(&disk.after_power_cut(&mut rng), synced));
        }
    }
}

#[test]
fn a_crash_at_any_step_loses_nothing_that_was_promised() {
    each_failure(u64::from(u32::MAX));
}

#[test]
fn a_passing_failure_at_any_step_loses_nothing_that_was_promised() {
    each_failure(1);
}

#[test]
fn a_run_of_crashes_loses_nothing_that_was_promised() {
    for seed in 0..200 {
        let (mut rng, mut disk) = (fastrand::Rng::with_seed(seed), SimulatedDisk::default());
        let mut promised = 0;
        for _ in 0..8 {
            disk.fail_steps(rng.u64(1..50)..u64::MAX);
            promised = promised.max(live(&disk, rng.u8(..4) > 0).1);
            disk = if rng.bool() { disk.after_kill() } else { disk.after_power_cut(&mut rng) };
            let found = found(&disk).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert!(found >= promised, "seed {seed}: {found} of {promised}");
        }
    }
}

//! Seeded random files: none may panic, and whatever loads must survive a rewrite.

use fastrand::Rng;
use mooli_config::Config;

use crate::{Setup, everything};

const PIECES: &[&[u8]] = &[
    b"yes",
    b"no",
    b"0",
    b"1",
    b"-1",
    b"60",
    b"9223372036854775807",
    b"-9223372036854775808",
    b"18446744073709551616",
    b"gb",
    b"k",
    b"%",
    b"nan",
    b"1e400",
    b"normal",
    b"KEA",
    b"save",
    b" ",
    b" ",
    b"\t",
    b"\"",
    b"\"\"",
    b"'",
    b"\\",
    b"\\x",
    b"\"\\x00\\n\"",
    b"#",
    b"-",
    b"*",
    b"\xff",
    b"\xc2\xa0",
    b"\x0b",
];

fn random_line(rng: &mut Rng, names: &[&[u8]]) -> Vec<u8> {
    let mut line = [names[rng.usize(..names.len())], b" "].concat();
    for _ in 0..rng.usize(..5) {
        line.extend(PIECES[rng.usize(..PIECES.len())]);
    }
    line
}

#[test]
fn whatever_loads_survives_a_rewrite() {
    let mut names: Vec<_> =
        everything(&Config::default()).into_iter().map(|(name, _)| name).collect();
    names.extend([b"user".as_slice(), b"rename-command", b"save", b"bind", b""]);
    let (source, target) = (Setup::new(""), Setup::new(""));
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut accepted = Vec::new();
        for _ in 0..300 {
            let line = random_line(&mut rng, &names);
            std::fs::write(&source.file, [&accepted[..], &line].concat()).unwrap();
            match source.load(&[]) {
                Ok(_) => accepted.extend(line.into_iter().chain(*b"\n")),
                Err(error) => assert!(error.starts_with("mooli.conf:"), "seed {seed}: {error}"),
            }
        }
        std::fs::write(&source.file, &accepted).unwrap();
        let config = Config { file: target.load(&[]).unwrap().file, ..source.load(&[]).unwrap() };
        assert_ne!(everything(&config), everything(&Config::default()), "seed {seed}");
        config.rewrite().unwrap();
        assert_eq!(everything(&target.load(&[]).unwrap()), everything(&config), "seed {seed}");
    }
}

//! The settings, as a user meets them in files, flags and `CONFIG`.

mod access;
mod fuzz;
mod loading;
mod rewriting;

use std::path::PathBuf;

use mooli_config::Config;

/// A directory with a `mooli.conf` in it.
struct Setup {
    dir: tempfile::TempDir,
    file: PathBuf,
}

impl Setup {
    fn new(text: impl AsRef<[u8]>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("mooli.conf");
        std::fs::write(&file, text).unwrap();
        Self { dir, file }
    }

    /// The settings, or the error with the directory left out.
    fn load(&self, flags: &[&str]) -> Result<Config, String> {
        let prefix = format!("{}/", self.dir.path().display());
        Config::from_args([self.file.to_str().unwrap()].iter().chain(flags))
            .map_err(|error| error.to_string().replace(&prefix, ""))
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.file).unwrap()
    }
}

fn get(config: &Config, name: &str) -> String {
    String::from_utf8(config.get(name).unwrap()).unwrap()
}

fn everything(config: &Config) -> Vec<(&'static [u8], Vec<u8>)> {
    config.matching([b"*".as_slice()])
}

#[test]
fn the_manual_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, mooli_config::manual()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == mooli_config::manual();
    assert!(is_current, "stale; run: UPDATE_DOCS=1 cargo test -p mooli-config");
}

//! Builds a [`Config`] from a file, the files it includes, standard input and flags, in that order.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::files::{read_file, read_text};
use crate::flags::CommandLine;
use crate::setting::Setting;
use crate::{Config, Secret, slips, table, words};

const MAX_INCLUDE_DEPTH: usize = 16;
const COMMAND_LINE: &str = "the command line";

/// The file that a server started from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigFile {
    /// Its absolute path.
    pub path: PathBuf,
    /// The working directory at start-up, from which its relative paths were resolved.
    pub(crate) base: PathBuf,
}

/// Where a directive was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    source: String,
    line: Option<usize>,
}

impl Origin {
    /// A line of a file, counted from 1.
    pub fn line_of(path: &Path, line: usize) -> Self {
        Self { source: path.display().to_string(), line: Some(line) }
    }

    /// A source as a whole.
    pub fn whole(source: impl fmt::Display) -> Self {
        Self { source: source.to_string(), line: None }
    }

    /// An error at this place.
    pub fn error(&self, cause: impl fmt::Display) -> LoadError {
        LoadError { origin: self.clone(), cause: cause.to_string() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// What stops start-up, and where. It never quotes a password.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct LoadError {
    origin: Origin,
    cause: String,
}

/// A `user` directive. Its rules name commands, so the engine checks them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserLine {
    pub name: Vec<u8>,
    pub rules: Vec<Secret>,
    pub origin: Origin,
}

/// A `rename-command` directive. An empty `to` removes the command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenamedCommand {
    pub from: Vec<u8>,
    pub to: Vec<u8>,
    pub origin: Origin,
}

impl Config {
    /// Reads the arguments after the program's name: `[file] [-] [--directive value ...]`.
    pub fn from_args(
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, LoadError> {
        let flags = Origin::whole(COMMAND_LINE);
        let command_line =
            CommandLine::parse(args.into_iter().map(Into::into)).map_err(|e| flags.error(e))?;
        let mut loader = Loader::new(Self::default());
        if let Some(path) = &command_line.file {
            let base = loader.config.dir.clone();
            loader.config.file = Some(ConfigFile { path: base.join(path), base });
            let text = read_file(path).map_err(|e| Origin::whole(path.display()).error(e))?;
            loader.text(path, &text, 0)?;
        }
        if command_line.reads_stdin {
            let source = "standard input";
            let text = read_text(std::io::stdin()).map_err(|e| Origin::whole(source).error(e))?;
            loader.text(Path::new(source), &text, 0)?;
        }
        for words in &command_line.directives {
            let line = words[1..].iter().fold(words::spelled(&words[0]), |line, word| {
                line + " " + &mooli_resp::quote(word)
            });
            loader.directive(words, &line, &flags, 0)?;
        }
        Ok(loader.config)
    }
}

impl ConfigFile {
    /// The settings that a server would start with if this file held `text`.
    pub(crate) fn load(&self, text: &[u8]) -> Result<Config, LoadError> {
        let mut loader = Loader::new(Config { dir: self.base.clone(), ..Config::default() });
        loader.text(&self.path, text, 0)?;
        Ok(loader.config)
    }
}

struct Loader {
    config: Config,
    /// The cumulative settings whose defaults have been replaced.
    started: HashSet<&'static str>,
    /// Each user's place in `config.users`.
    user_places: HashMap<Vec<u8>, usize>,
}

impl Loader {
    fn new(config: Config) -> Self {
        Self { config, started: HashSet::new(), user_places: HashMap::new() }
    }

    fn text(&mut self, path: &Path, text: &[u8], depth: usize) -> Result<(), LoadError> {
        for (line, number) in words::lines(text).zip(1..) {
            let origin = || Origin::line_of(path, number);
            let words = words::split(line).ok_or_else(|| {
                origin().error(slips::explain(line, "Unbalanced quotes in configuration line"))
            })?;
            if !words.is_empty() {
                let warning =
                    slips::lookalike(line).map(|remark| format!("{}: {remark}", origin()));
                self.config.warnings.extend(warning);
                let line = String::from_utf8_lossy(line.trim_ascii());
                self.directive(&words, &line, &origin(), depth)?;
            }
        }
        Ok(())
    }

    fn directive(
        &mut self,
        words: &[Vec<u8>],
        line: &str,
        origin: &Origin,
        depth: usize,
    ) -> Result<(), LoadError> {
        let name = words[0].to_ascii_lowercase();
        let outcome = match (name.as_slice(), &words[1..]) {
            (b"include", [pattern]) => return self.include(pattern, origin, depth),
            (b"user", [name, rules @ ..]) => self.user(name, rules, origin),
            (b"rename-command", [from, to]) => {
                let (from, to, origin) = (from.clone(), to.clone(), origin.clone());
                self.config.rename_command.push(RenamedCommand { from, to, origin });
                Ok(())
            }
            (b"sentinel", _) => Err("mooli cannot act as a sentinel".into()),
            (name, values) => match table::find(name) {
                Some(setting) => self.setting(setting, values),
                None => Err("Bad directive or wrong number of arguments".into()),
            },
        };
        outcome.map_err(|cause| {
            let shown = if Config::is_sensitive(&name) { leading_name(line) } else { line };
            let cause = slips::explain(line.as_bytes(), cause);
            origin.error(format_args!("'{}': {cause}", shown.replace(char::is_control, " ")))
        })
    }

    fn setting(&mut self, setting: &'static Setting, values: &[Vec<u8>]) -> Result<(), String> {
        if !setting.is_list && values.len() != 1 {
            return Err("wrong number of arguments".into());
        }
        let mut text = values.join(&b' ');
        if setting.is_cumulative && !self.started.insert(&setting.name) && !text.is_empty() {
            text = [setting.value(&self.config), text].join(&b' ');
        }
        setting.assign(&mut self.config, &text)
    }

    /// A later file may redefine a user, which is how `CONFIG REWRITE` overrides an included one.
    fn user(&mut self, name: &[u8], rules: &[Vec<u8>], origin: &Origin) -> Result<(), String> {
        let rules = rules.iter().cloned().map(Secret).collect();
        let user = UserLine { name: name.to_vec(), rules, origin: origin.clone() };
        let users = &mut self.config.users;
        let place = *self.user_places.entry(name.to_vec()).or_insert(users.len());
        match users.get_mut(place) {
            Some(earlier) if earlier.origin.source == origin.source => {
                return Err(format!(
                    "Duplicate user found. '{}' is already defined at {}",
                    name.escape_ascii(),
                    earlier.origin
                ));
            }
            Some(earlier) => *earlier = user,
            None => users.push(user),
        }
        Ok(())
    }

    fn include(&mut self, pattern: &[u8], origin: &Origin, depth: usize) -> Result<(), LoadError> {
        let cannot = |path: &Path, cause: &dyn fmt::Display| {
            origin.error(format_args!("cannot include {}: {cause}", path.display()))
        };
        let pattern = Path::new(OsStr::from_bytes(pattern));
        if depth == MAX_INCLUDE_DEPTH {
            let cause = format!("includes nest more than {MAX_INCLUDE_DEPTH} deep, or form a loop");
            return Err(cannot(pattern, &cause));
        }
        for path in expand(&self.config.dir, pattern).map_err(|e| cannot(pattern, &e))? {
            let text = read_file(&path).map_err(|e| cannot(&path, &e))?;
            self.text(&path, &text, depth + 1)?;
        }
        Ok(())
    }
}

/// The name that a line starts with. Its first word may be longer, as in `requirepass=secret`.
fn leading_name(line: &str) -> &str {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c);
    line.split(is_outside).find(|part| !part.is_empty()).unwrap_or_default()
}

/// The files that an `include` names, in alphabetical order. A wildcard may match none.
fn expand(dir: &Path, pattern: &Path) -> Result<Vec<PathBuf>, Box<dyn std::error::Error>> {
    if !pattern.to_string_lossy().contains(['*', '?', '[']) {
        return Ok(vec![dir.join(pattern)]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(pattern);
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    Ok(glob::glob_with(&pattern.to_string_lossy(), options)?.collect::<Result<_, _>>()?)
}

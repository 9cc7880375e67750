//! The command line, read the way `redis-server` reads it: `[file] [-] [--directive value ...]`.
//!
//! A flag's first value may itself start with `--`, and a flag and its values may come as one
//! argument, so an ordinary option parser cannot do this.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::words;

pub(crate) struct CommandLine {
    pub file: Option<PathBuf>,
    pub reads_stdin: bool,
    /// The words of each directive.
    pub directives: Vec<Vec<Vec<u8>>>,
}

impl CommandLine {
    pub fn parse(args: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let mut args = args.map(OsString::into_vec).peekable();
        let file = args.next_if(|arg| !arg.starts_with(b"-")).map(OsString::from_vec);
        let mut reads_stdin = args.next_if(|arg| arg == b"-").is_some();
        let mut directives: Vec<Vec<Vec<u8>>> = Vec::new();
        while let Some(arg) = args.next() {
            if let Some(flag) = arg.strip_prefix(b"--") {
                let mut words = words::split(flag).ok_or("Unbalanced quotes in a flag")?;
                match words.as_slice() {
                    [] => words.push(arg),
                    [name] => {
                        let may_be_bare = name.eq_ignore_ascii_case(b"save");
                        words
                            .extend(args.next_if(|next| !(may_be_bare && next.starts_with(b"--"))));
                    }
                    _ => {}
                }
                directives.push(words);
            } else if arg == b"-" && args.peek().is_none() {
                reads_stdin = true;
            } else if let Some(words) = directives.last_mut() {
                words.push(arg);
            } else {
                directives.push(vec![arg]);
            }
        }
        Ok(Self { file: file.map(PathBuf::from), reads_stdin, directives })
    }
}

//! The commands that a stopped script answers.

use mooli_resp::parse_integer;

use super::{CHUNK_NAME, Debugger, Pace, render};
use crate::lua::{GLOBALS, Index, Lua};
use crate::machine::describe_error;
use crate::stdlib::redis;

const MAX_BREAKPOINTS: usize = 64;
const MIN_LINE_BYTES: usize = 60;
/// How many calls `trace` and `print` look through.
const MAX_FRAMES: usize = 1000;

const HELP: &str = "\
Lua debugger help:
[h]elp                  This list.
[s]tep, [n]ext          Run one line.
[c]ontinue              Run to the next breakpoint.
[l]ist [line] [radius]  Show the source around a line; 0 or none for the current one.
[w]hole                 Show all of the source.
[p]rint [name]          Show one variable (KEYS and ARGV too), or all locals.
[b]reak                 Show the breakpoints.
[b]reak <line>...       Set a breakpoint; -<line> removes one and 0 removes all.
[t]race                 Show the active calls.
[e]val <code>           Run Lua code, which sees no local variables.
[r]edis <command>       Run a command.
[m]axlen [bytes]        Show or set where values are cut short; 0 for nowhere.
[a]bort                 End the script. In sync mode its changes so far stay.

In the script, redis.debug(...) prints values and redis.breakpoint() stops at the next line.";

impl Debugger {
    /// Returns the pace to resume at, if the command resumes the script.
    pub(super) fn answer(
        &self,
        lua: Lua<'_>,
        command: &[Vec<u8>],
    ) -> Result<Option<Pace>, &'static str> {
        let name = command.first().map(|name| name.to_ascii_lowercase()).unwrap_or_default();
        let args = command.get(1..).unwrap_or_default();
        let number = |at: usize| args.get(at).and_then(|arg| parse_integer(arg));
        let top = lua.top();
        match (name.as_slice(), args) {
            (b"s" | b"step" | b"n" | b"next", _) => return Ok(Some(Pace::Step)),
            (b"c" | b"continue", _) => return Ok(Some(Pace::Continue)),
            (b"a" | b"abort", _) => return Err("ERR script aborted for user request"),
            (b"h" | b"help", _) => HELP.lines().for_each(|line| self.say(line)),
            (b"l" | b"list", _) => {
                let around = number(0).filter(|&line| line > 0).unwrap_or(self.line.get() as i64);
                self.list(around as usize, number(1).unwrap_or(5).max(0) as usize);
            }
            (b"w" | b"whole", _) => self.list(1, usize::MAX),
            (b"p" | b"print", [name]) => self.print(lua, name),
            (b"p" | b"print", _) => self.print_locals(lua),
            (b"b" | b"break", []) => self.show_breakpoints(),
            (b"b" | b"break", _) => args.iter().for_each(|arg| self.change_breakpoint(arg)),
            (b"t" | b"trace", _) => self.trace(lua),
            (b"e" | b"eval", _) => self.eval(lua, &args.join(&b' ')),
            (b"r" | b"redis" | b"server", [_, ..]) => self.command(lua, args),
            (b"m" | b"maxlen", _) => self.maxlen(number(0)),
            _ => {
                self.say("<error> Unknown Redis Lua debugger command or wrong number of arguments.")
            }
        }
        lua.set_top(top);
        Ok(None)
    }

    fn list(&self, around: usize, radius: usize) {
        let near = (1..=self.source.len()).filter(|line| line.abs_diff(around) <= radius);
        near.for_each(|line| self.show_line(line));
    }

    /// Logs the value on top of the stack.
    fn show_value(&self, lua: Lua<'_>, prefix: &str) {
        let mut line = prefix.into();
        render::value(lua, -1, &mut line);
        self.log_trimmed(line);
    }

    fn print(&self, lua: Lua<'_>, name: &[u8]) {
        for frame in lua.frames().take(MAX_FRAMES) {
            let locals = (1..).map_while(|number| {
                lua.push_local(&frame, number).inspect(|_| lua.pop(1)).map(|local| (number, local))
            });
            // A later local hides an earlier one of the same name.
            if let Some((number, _)) = locals.filter(|(_, local)| local.as_bytes() == name).last() {
                lua.push_local(&frame, number);
                return self.show_value(lua, "<value> ");
            }
        }
        match ["KEYS", "ARGV"].iter().find(|global| global.as_bytes() == name) {
            Some(global) => {
                lua.push_field(GLOBALS, global);
                self.show_value(lua, "<value> ");
            }
            None => self.say("No such variable."),
        }
    }

    fn print_locals(&self, lua: Lua<'_>) {
        let mut shown = false;
        if let Some(frame) = lua.frames().next() {
            for name in (1..).map_while(|number| lua.push_local(&frame, number)) {
                if name != "(*temporary)" {
                    self.show_value(lua, &format!("<value> {name} = "));
                    shown = true;
                }
                lua.pop(1);
            }
        }
        if !shown {
            self.say("No local variables in the current context.");
        }
    }

    fn show_breakpoints(&self) {
        let breakpoints = self.breakpoints.borrow();
        match breakpoints.len() {
            0 => self.say("No breakpoints set. Use 'b <line>' to add one."),
            count => self.say(format!("{count} breakpoints set:")),
        }
        breakpoints.iter().for_each(|&line| self.show_line(line));
    }

    fn change_breakpoint(&self, arg: &[u8]) {
        let Some(number) = parse_integer(arg) else {
            return self.say([b"Invalid argument:'", arg, b"'"].concat());
        };
        let line = number.unsigned_abs() as usize;
        let mut breakpoints = self.breakpoints.borrow_mut();
        self.say(match number {
            0 => {
                breakpoints.clear();
                "All breakpoints removed."
            }
            ..0 if breakpoints.remove(&line) => "Breakpoint removed.",
            ..0 => "No breakpoint in the specified line.",
            _ if breakpoints.len() == MAX_BREAKPOINTS => "Too many breakpoints set.",
            _ if line > self.source.len() => "Wrong line number.",
            _ => {
                breakpoints.insert(line);
                drop(breakpoints);
                return self.list(line, 1);
            }
        });
    }

    fn trace(&self, lua: Lua<'_>) {
        for (level, frame) in lua.frames().take(MAX_FRAMES).enumerate() {
            if frame.source.as_bytes() == CHUNK_NAME.to_bytes() {
                let name = frame.name.as_deref().unwrap_or("top level");
                self.say(format!("{} {name}:", if level == 0 { "In" } else { "From" }));
                self.show_line(frame.line as usize);
            }
        }
    }

    /// Runs an expression, or failing that a statement.
    fn eval(&self, lua: Lua<'_>, code: &[u8]) {
        let compile = |code: &[u8]| lua.compile(code, c"@ldb_eval");
        if (compile(&[b"return ", code].concat()) || compile(code)) && lua.call(0, Some(1), None) {
            return self.show_value(lua, "<retval> ");
        }
        let error = describe_error(lua).text;
        self.log([b"<error> ", error.strip_prefix(b"ERR ").unwrap_or(&error)].concat());
    }

    fn command(&self, lua: Lua<'_>, args: &[Vec<u8>]) {
        let Some(count) =
            Index::try_from(args.len()).ok().filter(|&n| lua.reserve(n.saturating_add(2)))
        else {
            return self.say("<error> max lua stack reached");
        };
        lua.push_native(|lua| redis::call(lua, false));
        args.iter().for_each(|arg| lua.push_bytes(arg));
        let pace = self.pace.replace(Pace::Step);
        lua.call(count, Some(0), None);
        self.pace.set(pace);
    }

    fn maxlen(&self, bytes: Option<i64>) {
        if let Some(bytes) = bytes {
            self.knows_of_maxlen.set(true);
            self.max_line_bytes.set(if bytes == 0 {
                0
            } else {
                bytes.max(MIN_LINE_BYTES as i64) as usize
            });
        }
        match self.max_line_bytes.get() {
            0 => self.say("<value> replies are unlimited."),
            bytes => self.say(format!("<value> replies are truncated at {bytes} bytes.")),
        }
    }
}

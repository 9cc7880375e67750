//! The soak's command line.

use std::process::ExitCode;
use std::sync::Once;
use std::time::Duration;
use std::{env, panic};

use mooli_soak::Plan;
use mooli_testkit::Program;

const USAGE: &str = "\
Usage: scripts/soak [OPTION]...

  --minutes N    how long the load runs, 30 by default. Under 2, drift is not judged
  --mooli PATH   soak this binary instead of building one
";

fn parse(mut args: impl Iterator<Item = String>) -> Option<Plan> {
    let (mut program, mut minutes) = (None, 30.0);
    while let Some(option) = args.next() {
        match (option.as_str(), args.next()?) {
            ("--minutes", number) => minutes = number.parse().ok()?,
            ("--mooli", path) => program = Some(Program::mooli(path)),
            _ => return None,
        }
    }
    let duration = Duration::try_from_secs_f64(minutes * 60.0).ok()?;
    Some(Plan { program: program?, duration, scale: 1.0 })
}

fn main() -> ExitCode {
    if env::args().any(|arg| arg == "--help") {
        print!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let Some(plan) = parse(env::args().skip(1)) else {
        eprint!("{USAGE}");
        return ExitCode::from(2);
    };
    // The first failure ends the servers, which fails every other actor too.
    let (report, first) = (panic::take_hook(), Once::new());
    panic::set_hook(Box::new(move |failure| first.call_once(|| report(failure))));
    mooli_soak::run(&plan);
    ExitCode::SUCCESS
}

use mooli_config::{Config, Secret};

use crate::{Setup, everything, get};

#[test]
fn line_ends_case_and_spacing_do_not_matter() {
    let plain = "# it's a comment\nport 7000\nmaxmemory 1mb\nsave 60 1\nsave 5 100\nhz 20\n";
    let expected = everything(&Setup::new(plain).load(&[]).unwrap());
    assert!(expected.contains(&(b"save", b"60 1 5 100".into())));
    for variant in [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain.replace('\n', " \n\n\t"),
        plain.replace(' ', " \t "),
        plain.to_uppercase(),
        plain.trim_end().into(),
        format!("\u{feff}{plain}"),
    ] {
        assert_eq!(everything(&Setup::new(&variant).load(&[]).unwrap()), expected, "{variant:?}");
    }
}

#[test]
fn both_kinds_of_quotes_take_their_escapes() {
    let password = |line: &str| Setup::new(line).load(&[]).unwrap().requirepass;
    assert_eq!(password(r#"requirepass "a \"\xff\n\\""#), Some(Secret(b"a \"\xff\n\\".into())));
    assert_eq!(password(r"requirepass 'a\'\n #'"), Some(Secret(br"a'\n #".into())));
    assert_eq!(password("requirepass ''"), None);
}

#[test]
fn flags_override_the_file_in_every_spelling() {
    let setup = Setup::new("port 7000\nsave 900 1\n");
    for (flags, name, value) in [
        (&["--port", "7001"][..], "port", "7001"),
        (&["--port 7001"], "port", "7001"),
        (&["port", "7001"], "port", "7001"),
        (&["--save", "60", "1"], "save", "900 1 60 1"),
        (&["--save", "60 1"], "save", "900 1 60 1"),
        (&["--save 60 1"], "save", "900 1 60 1"),
        (&["--save", ""], "save", ""),
        (&["--save"], "save", ""),
        (&["--save", "--port", "1"], "save", ""),
        (&["--requirepass", "--save", "--port", "1"], "requirepass", "--save"),
        (&["--bind", "*", "-::*"], "bind", "* -::*"),
        (&["--slave-priority", "5"], "replica-priority", "5"),
    ] {
        assert_eq!(get(&setup.load(flags).unwrap(), name), value, "{flags:?}");
    }
}

#[test]
fn errors_name_file_line_and_cause_but_no_password() {
    for (line, message) in [
        ("port x", "'port x': argument couldn't be parsed into an integer"),
        (
            "port 1 # one",
            "'port 1 # one': wrong number of arguments. A comment needs a line of its own",
        ),
        ("requirepass two words", "'requirepass': wrong number of arguments"),
        ("requirpass secret", "'requirpass': Bad directive or wrong number of arguments"),
        ("requirepass=secret", "'requirepass': Bad directive or wrong number of arguments"),
        ("requirepass'secret'", "'requirepass': Bad directive or wrong number of arguments"),
        ("requirepass \"secret", "Unbalanced quotes in configuration line"),
        (
            "loadmodule a.so",
            "'loadmodule a.so': 'loadmodule' asks for modules, which mooli does not have",
        ),
        ("slaveof h 65536", "'slaveof h 65536': Invalid master port"),
    ] {
        let error = Setup::new(format!("hz 5\r\n\r\n{line}\r\n")).load(&[]).unwrap_err();
        assert_eq!(error, format!("mooli.conf:3: {message}"));
    }
    assert_eq!(
        Config::from_args(["--port", "1", "2"]).unwrap_err().to_string(),
        r#"the command line: 'port "1" "2"': wrong number of arguments"#
    );
    assert!(Setup::new(b"\xff\xfep\0o\0").load(&[]).unwrap_err().contains("UTF-16"));
    assert!(Setup::new("user a\nuser a on").load(&[]).unwrap_err().contains("Duplicate user"));
    assert!(Setup::new("dir missing").load(&[]).unwrap_err().contains("No such file"));
}

#[test]
fn pasted_lookalikes_are_named() {
    for (line, slip) in [
        ("requirepass \u{201c}a secret\u{201d}", "curly quotes"),
        ("requirepass \"secret\u{201d}", "curly quotes"),
        ("requirepass\u{a0}secret", "special space"),
        ("protected\u{2013}mode yes", "typographic dash"),
        ("\u{feff}requirepass secret", "byte order mark"),
    ] {
        let error = Setup::new(format!("hz 5\n{line}\n")).load(&[]).unwrap_err();
        let is_apt = error.starts_with("mooli.conf:2: ") && error.contains(slip);
        assert!(is_apt && !error.contains("secret"), "{error}");
    }

    let text = "\u{feff}# It\u{2019}s ours\nrequirepass \u{201c}secret\u{201d}\n";
    let config = Setup::new(text).load(&[]).unwrap();
    assert_eq!(get(&config, "requirepass"), "\u{201c}secret\u{201d}");
    let [warning] = &config.warnings[..] else { panic!("{:?}", config.warnings) };
    assert!(warning.ends_with("mooli.conf:2: The line has curly quotes, which do not quote"));
}

#[test]
fn includes_expand_in_order_from_dir() {
    let setup = Setup::new("");
    let dir = setup.dir.path();
    for (name, text) in [("b.inc", "port 2"), ("a.inc", "port 1\nhz 7"), (".c.inc", "bad")] {
        std::fs::write(dir.join(name), text).unwrap();
    }
    let include = |pattern| setup.load(&["--dir", dir.to_str().unwrap(), "--include", pattern]);
    let config = include("*.inc").unwrap();
    assert_eq!((config.port, get(&config, "hz").as_str()), (2, "7"));
    assert_eq!(include("none/*.inc").unwrap().port, 6379);
    assert!(include("none.inc").unwrap_err().contains("cannot include none.inc"));

    std::fs::write(dir.join("loop"), "include loop").unwrap();
    assert!(include("loop").unwrap_err().contains("form a loop"));
}

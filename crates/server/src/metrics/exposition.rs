//! INFO's numbers in Prometheus' text format. They keep INFO's names, so there is one vocabulary,
//! and a field that is added to INFO needs nothing here.

use std::collections::BTreeMap;
use std::fmt::Write;

/// INFO's fields that hold `name=number` pairs: how each starts, its family and its label.
const GROUPS: [(&str, &str, &str); 4] = [
    ("cmdstat_", "command", "cmd"),
    ("errorstat_", "error", "code"),
    ("latency_percentiles_usec_", "latency_usec", "cmd"),
    ("db", "db", "db"),
];

pub fn of(info: &str) -> String {
    let mut families: BTreeMap<String, Vec<(String, &str)>> = BTreeMap::new();
    let mut add = |name: String, labels: String, value| {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        families.entry(name).or_default().push((labels, value));
    };
    for (field, value) in info.lines().filter_map(|line| line.rsplit_once(':')) {
        let group = GROUPS.iter().find_map(|(start, family, label)| {
            Some((family, label, field.strip_prefix(start).filter(|_| value.contains('='))?))
        });
        let Some((family, label, item)) = group else {
            match value {
                _ if field.contains(':') || field.ends_with("_id") => {}
                "ok" | "err" => {
                    add(field.into(), String::new(), if value == "ok" { "1" } else { "0" })
                }
                _ if is_number(value) => add(field.into(), String::new(), value),
                _ => {}
            }
            continue;
        };
        let item = item.replace('\\', r"\\").replace('"', "\\\"");
        let pairs = value.split(',').filter_map(|pair| pair.split_once('='));
        for (name, number) in pairs.filter(|(_, number)| is_number(number)) {
            match name.strip_prefix('p').filter(|percentile| is_number(percentile)) {
                Some(p) => add(
                    (*family).into(),
                    format!(r#"{{{label}="{item}",percentile="{p}"}}"#),
                    number,
                ),
                None => add(format!("{family}_{name}"), format!(r#"{{{label}="{item}"}}"#), number),
            }
        }
    }
    let mut text = String::new();
    for (name, samples) in families {
        for (labels, value) in samples {
            writeln!(text, "mooli_{name}{labels} {value}").expect("a string takes any write");
        }
    }
    text
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok() && !text.contains(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_become_samples_grouped_by_name() {
        let info = "$9\r\n# Server\r\nredis_version:7.4.0\r\nrun_id:123\r\nconfig_file:/a:1\r\n\
            used_memory:10\r\nrdb_last_bgsave_status:err\r\ncmdstat_get:calls=1,usec=2\r\n\
            cmdstat_acl|log:calls=3,usec=4\r\nerrorstat_A\"B:count=5\r\n\
            latency_percentiles_usec_get:p99.9=1.003\r\ndb0:keys=6\r\n";
        let expected = r#"mooli_command_calls{cmd="get"} 1
mooli_command_calls{cmd="acl|log"} 3
mooli_command_usec{cmd="get"} 2
mooli_command_usec{cmd="acl|log"} 4
mooli_db_keys{db="0"} 6
mooli_error_count{code="A\"B"} 5
mooli_latency_usec{cmd="get",percentile="99.9"} 1.003
mooli_rdb_last_bgsave_status 0
mooli_used_memory 10
"#;
        assert_eq!(super::of(info), expected);
    }
}

//! Ranges, against npm's `semver` package as the oracle.

use std::io::Write;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use skillpkg_formats::{Range, Version};

const ORACLE: &str = "const semver = require('semver');
const [ranges, versions] = JSON.parse(require('fs').readFileSync(0, 'utf8'));
console.log(JSON.stringify(ranges.map(r => semver.validRange(r) === null ? null : versions.map(v => semver.satisfies(v, r)))));";

fn ranges() -> impl Strategy<Value = String> {
    let partial =
        || r"v?([0-2](\.[0-2](\.[0-2](-(0|a|a\.1|b))?(\+b)?|\.[x*])?|\.[xX](\.x)?)?)|[x*]";
    let comparator = (r"(\^|~|~>|=|<|<=|>|>=) ?|", partial())
        .prop_map(|(operator, version)| operator + &version);
    let hyphen = (partial(), partial()).prop_map(|(low, high)| format!("{low} - {high}"));
    let all = prop::collection::vec(comparator, 1..4).prop_map(|comparators| comparators.join(" "));
    prop::collection::vec(prop_oneof![4 => all, 1 => hyphen], 1..3)
        .prop_map(|alternatives| alternatives.join(" || "))
}

#[test]
#[ignore = "needs Node and the npm package semver"]
fn ranges_mean_what_they_mean_in_npm() {
    let (mut runner, strategy) = (TestRunner::deterministic(), ranges());
    let mut ranges: Vec<String> = (0..3000)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect();
    ranges.extend(
        [
            "",
            " ",
            "1 ||",
            ">=1.2.0, <2.0.0",
            "latest",
            "1.2.3.4",
            "01.2.3",
            "^",
            "1 -",
            ">>1",
        ]
        .map(str::to_owned),
    );
    let numbers = (0..64).map(|n| format!("{}.{}.{}", n / 16, n / 4 % 4, n % 4));
    let versions: Vec<String> = numbers
        .flat_map(|v| ["", "-0", "-a", "-a.2", "+c"].map(|suffix| format!("{v}{suffix}")))
        .collect();

    let mut node = Command::new("node")
        .args(["-e", ORACLE])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    node.stdin
        .take()
        .unwrap()
        .write_all(&serde_json::to_vec(&(&ranges, &versions)).unwrap())
        .unwrap();
    let verdicts: Vec<Option<Vec<bool>>> =
        serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(verdicts.len(), ranges.len());
    for (text, verdicts) in ranges.iter().zip(verdicts) {
        let range = text.parse::<Range>().ok();
        assert_eq!(range.is_some(), verdicts.is_some(), "is {text:?} a range?");
        for (version, expected) in versions.iter().zip(verdicts.unwrap_or_default()) {
            assert_eq!(
                range
                    .as_ref()
                    .unwrap()
                    .matches(&Version::parse(version).unwrap()),
                expected,
                "{version} in {text:?}"
            );
        }
    }
}

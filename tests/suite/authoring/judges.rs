//! Our output, read by other people's schemas and parsers. `.ci/suites/authoring` runs these.

use skillpkg_tests::{Outcome, User};

use super::{noise, skill_with};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"))
}

pub fn python(user: &User, arguments: &[&str]) -> Outcome {
    user.program(variable("SKILLPKG_PYTHON"))
        .args(arguments)
        .output()
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs check-jsonschema in SKILLPKG_PYTHON, and SKILLPKG_SARIF_SCHEMA"]
fn sarif_is_valid() {
    let user = User::new();
    user.write(
        "a b/周报/SKILL.md",
        skill_with("allowed-tools: Bash\n", "[it](gone.md) \u{202e}"),
    );
    user.write("a b/周报/x.bin", format!("\0ghp_{}", noise(36)));
    user.write("broken/SKILL.md", "");
    let sarif = user.run(&["lint", "--format", "sarif"]).exits(1).stdout;
    for (text, code, verdict) in [
        (
            sarif.replace("\"note\"", "\"remark\""),
            1,
            "'remark' is not one of",
        ),
        (sarif, 0, "ok"),
    ] {
        user.write("lint.json", text);
        python(
            &user,
            &[
                "-m",
                "check_jsonschema",
                "--regex-variant=nonunicode",
                "--schemafile",
                &variable("SKILLPKG_SARIF_SCHEMA"),
                "lint.json",
            ],
        )
        .exits(code)
        .says(verdict);
    }
}

#[test]
#[ignore = "needs cyclonedx-python-lib in SKILLPKG_PYTHON"]
fn the_sbom_is_valid() {
    let program = "import sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
fault = JsonStrictValidator(SchemaVersion.V1_6).validate_str(open('bom.json', encoding='utf-8').read())
sys.exit(fault and str(fault))";
    let user = super::export::project();
    user.run(&["export", "--format", "cyclonedx", "--out", "bom.json"])
        .succeeds();
    python(&user, &["-c", program]).succeeds();
    user.write(
        "bom.json",
        user.read("bom.json").replace("\"MIT\"", "\"Mine\""),
    );
    python(&user, &["-c", program]).exits(1).says("Mine");
}

/// Fails unless each Adapter named, read by PyYAML, has the bytes of its source.
pub const SAME_CONTENT: &str = "import sys, yaml
for path in sys.argv[1:]:
    spec = yaml.load(open(path, 'rb'), yaml.CSafeLoader)['spec']
    assert spec['content'].encode() == open(spec['source']['path'], 'rb').read(), path";

#[test]
#[ignore = "needs PyYAML in SKILLPKG_PYTHON"]
fn another_yaml_parser_reads_an_adapters_content_back() {
    let user = User::new();
    for ending in [
        "",
        "\n\n\n",
        " \n\t\n  x ",
        "\r\n",
        "\r",
        "\u{85}",
        "\u{2028}x",
        "\u{feff}",
        "\u{1b}\u{7f}",
        "\u{fffe}",
        "😀\n...\n---\n",
    ] {
        user.write(
            "demo/SKILL.md",
            skill_with("", "Go.").trim_end().to_owned() + ending,
        );
        user.run(&["import", "demo/SKILL.md", "--out", "a.yaml"])
            .succeeds();
        python(&user, &["-c", SAME_CONTENT, "a.yaml"]).succeeds();
    }
}

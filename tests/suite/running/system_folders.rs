//! Of the places where servers are installed, a script gets only the interpreters.

use skillpkg_tests::{Outcome, User, binary};

/// In a mount namespace of its own, so that nothing is left on this machine.
const SERVER: &str = r#"
mount -t tmpfs none /opt && mount -t tmpfs none /usr/local
mkdir -p /opt/app /opt/tool/bin /opt/tool/etc /usr/local/etc /usr/local/var /usr/local/bin
for file in /opt/app /opt/tool/etc /usr/local/etc /usr/local/var; do echo hidden-value >$file/secret; done
cp /bin/sh /opt/tool/bin/ruby && ln -s /opt/tool/bin/ruby /usr/local/bin/ruby
exec "$@"
"#;

#[test]
#[ignore = "needs root"]
fn an_interpreter_in_opt_runs_and_the_secrets_beside_it_stay_closed() {
    let user = User::new().with_env("PATH", "/usr/local/bin:/usr/bin:/bin");
    let script = "#!/usr/bin/env ruby\necho started\nls /opt /usr/local/etc\n\
        cat /opt/app/secret /opt/tool/etc/secret /usr/local/etc/secret /usr/local/var/secret\ntrue\n";
    let skill = user.skill("a", &[("look", script)]);
    let run = |options: &[&str]| {
        let mut command = user.program("unshare");
        command
            .args(["--mount", "sh", "-ec", SERVER, "sh"])
            .arg(binary());
        Outcome::from(
            command
                .args(["run", &skill, "look"])
                .args(options)
                .output()
                .unwrap(),
        )
        .succeeds()
    };
    run(&["--no-sandbox"]).says("hidden-value");
    assert_eq!(run(&[]).stdout.trim(), "started");
}

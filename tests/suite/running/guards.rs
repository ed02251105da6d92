//! Each guard of the sandbox: as root and as an ordinary user, with and without user namespaces.

use std::fs;
use std::net::UdpSocket;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use serde_json::{Value, json};
use skillpkg_tests::{Outcome, User, binary, write};

use super::support::{Site, card, configure, eventually, nap, reason, sleepers, text_to_text};

const NOBODY: u32 = 65534;
/// Inside a user namespace of the test's own, where this limit is that namespace's alone.
const REFUSE_NAMESPACES: &str = "echo 0 > /proc/sys/user/max_user_namespaces && \
                                 exec setpriv --inh-caps=-all --ambient-caps=-all \"$@\"";

struct Machine {
    user: User,
    ordinary: bool,
    namespaces: bool,
}

macro_rules! on_every_machine {
    ($($guard:ident),* $(,)?) => {$(
        mod $guard {
            on_every_machine!(@test $guard, as_root, false, true);
            on_every_machine!(@test $guard, as_ordinary_user, true, true);
            on_every_machine!(@test $guard, as_root_without_namespaces, false, false);
            on_every_machine!(@test $guard, as_ordinary_user_without_namespaces, true, false);
        }
    )*};
    (@test $guard:ident, $name:ident, $ordinary:literal, $namespaces:literal) => {
        #[test]
        #[ignore = "needs root, util-linux, curl and /usr/bin/python3"]
        fn $name() {
            super::$guard(&super::Machine::new($ordinary, $namespaces));
        }
    };
}

on_every_machine!(
    files_are_closed_unless_typed_or_granted,
    nothing_outside_can_be_changed,
    its_own_folder_works_as_usual,
    the_environment_is_clean,
    interpreters_under_the_home_folder_run,
    no_socket_reaches_out,
    granted_hosts_alone_open,
    limits_hold,
    the_whole_tree_ends,
);

impl Machine {
    fn new(ordinary: bool, namespaces: bool) -> Self {
        let user = User::new().with_env("PATH", "/usr/bin:/bin");
        assert_eq!(user.root.metadata().unwrap().uid(), 0, "run this as root");
        let temporary = user.root.join("tmp");
        fs::create_dir(&temporary).unwrap();
        // The checkout may be closed to an ordinary user.
        let link = user.root.join("skillpkg");
        (fs::hard_link(binary(), &link).or_else(|_| fs::copy(binary(), &link).map(drop))).unwrap();
        let user = user.with_env("TMPDIR", temporary);
        Self {
            user,
            ordinary,
            namespaces,
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let program = self.user.root.join("skillpkg");
        let mut command = self.user.program(if self.namespaces {
            program.as_os_str()
        } else {
            "unshare".as_ref()
        });
        if !self.namespaces {
            command.args([
                "--user",
                "--map-current-user",
                "--keep-caps",
                "sh",
                "-c",
                REFUSE_NAMESPACES,
                "sh",
            ]);
            command.arg(&program);
        }
        if self.ordinary {
            for entry in walkdir::WalkDir::new(&self.user.root).into_iter().flatten() {
                if entry.path() != program {
                    std::os::unix::fs::lchown(entry.path(), Some(NOBODY), Some(NOBODY)).unwrap();
                }
            }
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(arguments);
        command
    }

    fn run_card(&self, script: &str, keys: Value, options: &[&str]) -> Outcome {
        let card = card(&self.user, "guarded", script, keys);
        self.command(&[&["run", &card], options].concat())
            .output()
            .unwrap()
            .into()
    }

    fn run(&self, script: &str, options: &[&str]) -> Outcome {
        self.run_card(script, json!({}), options)
    }

    fn leftovers(&self) -> usize {
        fs::read_dir(self.user.root.join("tmp")).unwrap().count()
    }
}

fn python(program: &str) -> String {
    format!("#!/usr/bin/python3\n{program}")
}

fn files_are_closed_unless_typed_or_granted(machine: &Machine) {
    let user = &machine.user;
    for secret in [
        user.home.join("key"),
        user.project.join("key"),
        user.root.join("key"),
    ] {
        write(&secret, "hidden");
        let (path, show) = (secret.to_str().unwrap(), r#"cat "$INPUT_text""#);
        machine
            .run(&format!("cat {path}"), &[])
            .exits(1)
            .says("Permission denied");
        machine
            .run(&format!("ls {}", secret.parent().unwrap().display()), &[])
            .exits(1);
        machine
            .run(&format!("ln {path} a; ln -s {path} b; cat a b"), &[])
            .never_says("hidden");
        let by_default = json!({"inputs": [{"name": "text", "default": path}]});
        machine
            .run_card(show, by_default, &[])
            .exits(1)
            .says("Permission denied");
        user.write("in.json", json!({"text": path}).to_string());
        machine
            .run_card(show, text_to_text(), &["--input-json", "in.json"])
            .exits(1)
            .says("Permission denied");

        machine
            .run_card(show, text_to_text(), &["--text", path])
            .succeeds()
            .says("hidden");
        machine
            .run(&format!("cat {path}"), &["--allow-read", path])
            .succeeds()
            .says("hidden");
        machine
            .run(&format!("cat {path}"), &["--no-sandbox"])
            .succeeds()
            .says("hidden");
    }
}

fn nothing_outside_can_be_changed(machine: &Machine) {
    let user = &machine.user;
    user.write("data.txt", "kept");
    let data = user.project.join("data.txt");
    let state = || {
        data.metadata()
            .map(|m| (m.mode(), m.mtime(), m.len()))
            .unwrap()
    };
    let before = state();
    for change in [
        "echo x >> $F",
        "truncate -s 0 $F",
        "rm $F",
        "mv $F moved",
        "chmod 777 $F",
        "ln -s $F link && chmod 777 link",
        "python3 -c \"import os; os.fchmod(os.open('$F', os.O_RDONLY), 0o777)\"",
        "touch -d 2001-01-01 $F",
        "touch $F.new",
        "touch $SKILL_DIR/new",
        "chmod 777 $SKILL_DIR/skill.json",
    ] {
        let script = format!("F={}\n{change}", data.display());
        let outcome = machine.run_card(&script, text_to_text(), &["--text", "data.txt", "--json"]);
        assert_eq!(reason(outcome), "script_failed", "{change}");
        assert_eq!(state(), before, "{change}");
    }
    machine
        .run("echo more >> data.txt", &["--allow-write", "data.txt"])
        .succeeds();
    assert_eq!(user.read("data.txt"), "keptmore\n");
    if machine.namespaces {
        let around = ["--cwd", user.root.to_str().unwrap()];
        machine
            .run("touch new && ! touch $SKILL_DIR/new", &around)
            .succeeds();
    }
}

fn its_own_folder_works_as_usual(machine: &Machine) {
    let script = "set -e; ls -A; mkdir a b; echo 'echo ran' > a/x; chmod +x a/x; mv a/x b; b/x\n\
                  python3 -c 'import os, shutil; os.utime(\"b/x\", (5, 5)); shutil.copy2(\"b/x\", \"y\")'\n\
                  stat -c '%a %Y' y; timeout 0.01 sleep 5 || echo 文 | wc -m; mktemp > /dev/null; chmod 0 b";
    assert_eq!(
        machine
            .run(&format!("umask 022\n{script}"), &[])
            .succeeds()
            .stdout,
        "ran\n755 5\n2\n"
    );
    assert_eq!(machine.leftovers(), 0);
}

fn the_environment_is_clean(machine: &Machine) {
    let card = card(
        &machine.user,
        "env",
        "env; cat /proc/$PPID/environ; grep CapEff /proc/$$/status",
        json!({}),
    );
    let run = |options: &[&str]| {
        let mut command = machine.command(&[&["run", &card], options].concat());
        Outcome::from(command.env("TOKEN", "hidden").output().unwrap()).succeeds()
    };
    run(&[])
        .never_says("hidden")
        .never_says("SKILLPKG_HOME")
        .says("CapEff:\t0000000000000000");
    run(&["--allow-env", "TOKEN"]).says("TOKEN=hidden");
}

fn interpreters_under_the_home_folder_run(machine: &Machine) {
    let home = &machine.user.home;
    write(&home.join(".local/share/keys/key"), "hidden");
    let installations = [
        ".pyenv/versions/3.13.0",
        ".nvm/versions/node/v22.0.0",
        ".local/share/uv/python/cpython-3.13",
    ];
    for (prefix, name) in installations.iter().zip(["python3", "node", "python"]) {
        let prefix = home.join(prefix);
        write(&prefix.join("lib/library"), format!("library of {name}\n"));
        write(
            &prefix.join("bin").join(name),
            format!("#!/bin/sh\ncat {}/lib/library", prefix.display()),
        );
    }
    let shim = format!(
        "#!/bin/sh\nexec {}/bin/python3",
        home.join(installations[0]).display()
    );
    write(&home.join(".pyenv/shims/python3"), shim);
    write(&home.join(".local/bin/private"), "hidden");
    std::os::unix::fs::symlink(
        home.join(installations[2]).join("bin/python"),
        home.join(".local/bin/python"),
    )
    .unwrap();

    let shown = home.display();
    let path = format!(
        "{shown}/.pyenv/shims:{shown}/{}/bin:{shown}/.local/bin:/usr/bin:/bin",
        installations[1]
    );
    let script = format!(
        "python3; node; python; cat {shown}/.local/share/keys/key {shown}/.local/bin/private; true"
    );
    let card = card(&machine.user, "tools", &script, json!({}));
    let outcome = Outcome::from(
        machine
            .command(&["run", &card])
            .env("PATH", path)
            .output()
            .unwrap(),
    );
    assert_eq!(
        outcome.succeeds().stdout,
        "library of python3\nlibrary of node\nlibrary of python\n"
    );
}

fn no_socket_reaches_out(machine: &Machine) {
    let (site, project) = (Site::answering("200 OK", "reached"), &machine.user.project);
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let _stream = UnixListener::bind(project.join("stream")).unwrap();
    let _datagram = UnixDatagram::bind(project.join("datagram")).unwrap();
    for name in ["stream", "datagram"] {
        fs::set_permissions(project.join(name), PermissionsExt::from_mode(0o777)).unwrap();
    }
    let (tcp_port, udp_port) = (
        site.host.rsplit(':').next().unwrap(),
        udp.local_addr().unwrap().port(),
    );
    for attempt in [
        format!("create_connection(('127.0.0.1', {tcp_port}))"),
        format!("socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp_port}))"),
        "socket(AF_UNIX).connect('stream')".to_owned(),
        "socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', 'datagram')".to_owned(),
    ] {
        let script = python(&format!(
            "from socket import *\nsocketpair()\nprint('began')\n{attempt}"
        ));
        machine.run(&script, &["--cwd", "."]).exits(1).says("began");
        machine
            .run(&script, &["--cwd", ".", "--no-sandbox"])
            .succeeds();
    }
}

fn granted_hosts_alone_open(machine: &Machine) {
    let [site, other] = [(); 2].map(|()| Site::answering("200 OK", "reached"));
    let clients = |host: &str| {
        [
            format!("curl -sS --data 文 http://{host}/"),
            format!("curl -sS --proxytunnel http://{host}/"),
            python(&format!(
                "import urllib.request as r\nprint(r.urlopen('http://{host}/').read())"
            )),
        ]
    };
    let grant = ["--allow-net", &site.host];
    let asks = json!({"hosts": [site.host]});
    machine
        .run_card("echo ran", asks.clone(), &[])
        .exits(1)
        .says("network_whitelist = [");
    if !machine.namespaces {
        machine
            .run("echo ran", &grant)
            .exits(1)
            .says("user namespaces")
            .never_says("ran\n");
        configure(
            &machine.user,
            &format!("network_whitelist = [\"{}\"]", site.host),
        );
        assert_eq!(
            reason(machine.run_card("echo ran", asks, &["--json"])),
            "sandbox_unavailable"
        );
        machine.run("echo needs no host", &[]).succeeds();
        machine
            .run(&clients(&site.host)[0], &[])
            .exits(1)
            .says("no host was open");
        return assert!(site.requests().is_empty());
    }
    for (granted, refused) in clients(&site.host).iter().zip(clients(&other.host)) {
        machine.run(granted, &grant).succeeds().says("reached");
        let line = format!("network_whitelist = [\"{}\"]", other.host);
        machine.run(&refused, &grant).exits(1).says(&line);
        machine.run(&refused, &[]).exits(1).says(&line);
    }
    assert!(site.requests()[0].ends_with("\r\n\r\n文"));
    let redirect = Site::answering(
        &format!("302 Found\r\nlocation: http://{}/", other.host),
        "",
    );
    let follow = format!("curl -sSL http://{}/", redirect.host);
    machine
        .run(&follow, &["--allow-net", &redirect.host])
        .exits(1)
        .says(&other.host);
    assert!(other.requests().is_empty());

    // The user's own proxy, which here only records what it is asked.
    let card = card(&machine.user, "onward", &clients(&site.host)[0], json!({}));
    let mut command = machine.command(&["run", &card, grant[0], grant[1]]);
    command
        .env("HTTP_PROXY", format!("http://{}", other.host))
        .output()
        .unwrap();
    assert!(other.requests()[0].starts_with(&format!("CONNECT {} ", site.host)));
}

fn limits_hold(machine: &Machine) {
    let fails = |script: &str, limit: &str| reason(machine.run(script, &[limit, "--json"]));
    assert_eq!(
        fails("head -c 3000000 /dev/zero", "--max-output=1"),
        "output_limit"
    );
    assert_eq!(
        fails("head -c 3000000 /dev/zero >&2", "--max-output=1"),
        "output_limit"
    );
    let one = python("block = bytearray(300 << 20)");
    machine
        .run(&one, &["--max-memory=100"])
        .exits(1)
        .says("MemoryError")
        .says("--max-memory");
    let several =
        python("import os, time\nos.fork(); os.fork()\nblock = b'x' * (50 << 20)\ntime.sleep(20)");
    assert_eq!(fails(&several, "--max-memory=100"), "memory_limit");
    let forty = python(
        "import os, time\nfor _ in range(40):\n try:\n  if os.fork() == 0: break\n except OSError: break\ntime.sleep(20)",
    );
    assert_eq!(fails(&forty, "--max-processes=10"), "process_limit");
}

fn the_whole_tree_ends(machine: &Machine) {
    let nap = nap(&machine.user);
    let scatter = format!("trap '' TERM INT; sleep {nap} & (setsid sleep {nap} &)");
    let waiting = format!("{scatter}; sleep {nap}");
    for sandbox in ["--yes", "--no-sandbox"] {
        machine
            .run(&format!("{scatter}; sleep 0.1"), &[sandbox])
            .succeeds();
        assert_eq!(sleepers(&nap), 0);
        assert_eq!(
            reason(machine.run(&waiting, &["--timeout=1", "--json", sandbox])),
            "timeout"
        );
        assert_eq!(sleepers(&nap), 0);
    }
    for (signal, leftovers) in [(2, 0), (15, 0), (9, 1)] {
        let card = card(&machine.user, "waiting", &waiting, json!({}));
        let mut child = machine.command(&["run", &card]).spawn().unwrap();
        eventually("the script starts", || sleepers(&nap) == 3);
        let kill = format!("kill -{signal} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        eventually("the tree ends", || sleepers(&nap) == 0);
        assert_eq!(machine.leftovers(), leftovers);
    }
}

#[test]
#[ignore = "needs strace"]
fn without_landlock_or_seccomp_it_refuses() {
    let user = User::new();
    let card = card(&user, "echo", "echo ran", json!({}));
    for call in [
        "landlock_create_ruleset",
        "landlock_restrict_self",
        "seccomp",
    ] {
        let run = |option: &str| {
            let mut command = user.program("strace");
            command.args([
                "-f",
                "-o",
                "/dev/null",
                "-e",
                &format!("inject={call}:error=ENOSYS"),
            ]);
            Outcome::from(
                command
                    .arg(binary())
                    .args(["run", &card, option])
                    .output()
                    .unwrap(),
            )
        };
        assert_eq!(
            run("--yes")
                .exits(1)
                .says("cannot confine")
                .says("--no-sandbox")
                .stdout,
            ""
        );
        assert_eq!(run("--no-sandbox").succeeds().stdout, "ran\n");
    }
}

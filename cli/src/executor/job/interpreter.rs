//! The command that runs a script. We read the shebang as the kernel would, so that a script needs
//! no exec bit and its folder may be mounted `noexec`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use skillpkg_formats::package::files::is_executable;
use skillpkg_formats::{Error, IoContext, Reason, Result};

const BY_EXTENSION: &[(&str, &str)] = &[
    ("py", "python3"),
    ("sh", "bash"),
    ("bash", "bash"),
    ("zsh", "zsh"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("ts", "node"),
    ("rb", "ruby"),
    ("pl", "perl"),
    ("php", "php"),
    ("ps1", "pwsh"),
    ("r", "Rscript"),
];
const LONGEST_LINE: u64 = 1024;

pub fn by_shebang(script: &Path) -> Result<Vec<String>> {
    shebang(script)?.ok_or_else(|| no_shebang(script))
}

/// By its shebang, else by its extension, else as a compiled program.
pub fn for_any_file(script: &Path) -> Result<Vec<String>> {
    if let Some(command) = shebang(script)? {
        return Ok(command);
    }
    let path = script.to_string_lossy().into_owned();
    match by_extension(script) {
        Some(program) => Ok(vec![program.to_owned(), path]),
        None if is_executable(&script.metadata().cannot("read", script)?) == Some(true) => {
            Ok(vec![path])
        }
        None => Err(no_shebang(script)),
    }
}

pub fn by_extension(script: &Path) -> Option<&'static str> {
    let extension = script.extension()?;
    let mut known = BY_EXTENSION.iter();
    let (_, program) = known.find(|(known, _)| extension.eq_ignore_ascii_case(known))?;
    Some(program)
}

fn shebang(script: &Path) -> Result<Option<Vec<String>>> {
    let mut line = Vec::new();
    File::open(script)
        .and_then(|file| BufReader::new(file.take(LONGEST_LINE)).read_until(b'\n', &mut line))
        .cannot("read", script)?;
    let line = String::from_utf8_lossy(&line);
    let rest = line.trim_start_matches('\u{feff}').strip_prefix("#!");
    let Some(rest) = rest.map(str::trim).filter(|rest| !rest.is_empty()) else {
        return Ok(None);
    };
    let (program, argument) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    let is_name = |word: &str| !word.contains([' ', '\t', '=']) && !word.starts_with('-');
    let script = &*script.to_string_lossy();
    let words = match argument.trim() {
        "" => vec![program, script],
        // Doing `env`'s search ourselves saves a process, and names a missing interpreter.
        name if program.ends_with("/env") && is_name(name) => vec![name, script],
        argument => vec![program, argument, script],
    };
    if words[0].ends_with("sh") && (line.ends_with("\r\n") || !line.starts_with('#')) {
        let message = format!(
            "`{script}` has Windows line endings or a byte order mark, which a shell cannot run"
        );
        return Err(Reason::InvalidScript.error(message, "Save it as UTF-8 with LF line endings."));
    }
    Ok(Some(words.into_iter().map(str::to_owned).collect()))
}

fn no_shebang(script: &Path) -> Error {
    Reason::InvalidScript.error(
        format!("`{}` has no shebang to say what runs it", script.display()),
        "Start it with a line such as `#!/usr/bin/env python3`.",
    )
}

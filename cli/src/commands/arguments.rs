//! Lets skillpkg's own options follow the skill's name, among a card's inputs.

use std::ffi::OsString;

use clap::FromArgMatches;

use crate::commands::{Cli, Command};

/// Parses the command line. For `run`, the options after the name count as if they came before it.
pub fn parse_arguments(mut definition: clap::Command) -> Result<Cli, clap::Error> {
    let mut parse = |words: Vec<OsString>| {
        let mut matches = definition.try_get_matches_from_mut(words)?;
        Cli::from_arg_matches_mut(&mut matches)
    };
    let all: Vec<OsString> = std::env::args_os().collect();
    let cli = parse(all.clone())?;
    let Command::Run(run) = &cli.command else {
        return Ok(cli);
    };
    let run_definition = definition.find_subcommand("run");
    let options: Vec<_> = run_definition
        .iter()
        .flat_map(|c| c.get_arguments())
        // Cards have inputs of these names, so they count as ours only before the name.
        .filter(|option| !matches!(option.get_long(), Some("project" | "workspace")))
        .collect();

    let (mut ours, mut theirs, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    let mut words = run.words.iter().cloned();
    theirs.extend(words.next());
    while let Some(word) = words.next() {
        let flag = word.split('=').next().unwrap_or_default();
        let is_spelled = |option: &&&clap::Arg| {
            let short = option.get_short().map(|letter| format!("-{letter}"));
            let long = option.get_long().map(|name| format!("--{name}"));
            [short, long].iter().flatten().any(|known| known == flag)
        };
        match options.iter().find(is_spelled) {
            Some(option) => {
                moved.extend(option.get_long().map(str::to_owned));
                let needs_value = option.get_action().takes_values() && flag == word;
                if option.get_long() != Some("help") {
                    ours.push(word);
                    ours.extend(needs_value.then(|| words.next()).flatten());
                }
            }
            None if word == "--" => theirs.extend([word].into_iter().chain(&mut words)),
            None => theirs.push(word),
        }
    }
    if moved.is_empty() {
        return Ok(cli);
    }
    let before = all[..all.len() - run.words.len()].iter().cloned();
    let before = before.take_while(|word| word != "--");
    // The `--` keeps the name from being taken for the value of an option that has none.
    let after = ours.into_iter().chain(["--".to_owned()]).chain(theirs);
    let mut matches = definition.try_get_matches_from_mut(before.chain(after.map(Into::into)))?;
    let mut cli = Cli::from_arg_matches_mut(&mut matches)?;
    if let Command::Run(run) = &mut cli.command {
        run.options_after_name = moved;
    }
    Ok(cli)
}

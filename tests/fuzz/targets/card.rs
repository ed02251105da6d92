#![no_main]

use skillpkg_formats::package::card::Card;
use skillpkg_formats::package::Skill;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(card) = Card::parse(text, "skill.yaml") {
        let _ = (
            card.input_schema(),
            card.output_schema(),
            card.script_path(),
        );
        let _ = (
            card.check_inputs(Default::default()),
            card.read_outputs(text),
        );
        Skill::parse(card.skill_md("folder"), "folder").expect("agents can load what we generate");
    }
});

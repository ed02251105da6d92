//! The errors alone, which stop `pack` and `publish`.

use super::settings::Settings;
use super::{Rule, card, secrets};
use crate::package::{Skill, SkillFiles, manifest};
use crate::{Error, IoContext, Reason, Result, limits};

/// Loads a skill that is fit to ship, or reports every reason why it is not.
pub fn load_publishable(files: &SkillFiles) -> Result<Skill> {
    let skill = load(files);
    let mut errors: Vec<Error> = skill.as_ref().err().cloned().into_iter().collect();
    errors.extend(files.check().err());
    let mut total = 0;
    for file in &files.files {
        let (size, reader) = files.open(file)?;
        total += size;
        if total > limits::UNPACKED_BYTES {
            errors.push(limits::too_large());
            break;
        }
        let leaks = secrets::scan(reader, size).cannot("read", &file.origin)?;
        if leaks.is_empty() {
            continue;
        }
        let settings = Settings::of(files)?;
        if !settings.allows(Rule::Secret, files, &file.path) {
            errors.extend(leaks.iter().map(|leak| {
                let message = format!("`{}` line {}: {}", file.path, leak.line, leak.message);
                Reason::Secret.error(message, Rule::Secret.fix())
            }));
        }
    }
    Error::combine(errors).map_or(skill, Err)
}

/// Loads a skill, and checks what its definition must have for it to be installed.
pub(super) fn load(files: &SkillFiles) -> Result<Skill> {
    let skill = Skill::load(files)?;
    skill.folder()?;
    manifest::check_dependency_count(skill.manifest.dependencies.len())?;
    card::check_script(&skill, files)?;
    Ok(skill)
}

//! The errors alone, which stop `pack` and `publish`.

use super::secrets;
use crate::files::SkillFiles;
use crate::skill::Skill;
use crate::{Error, IoContext, Result, limits, manifest};

/// Loads a skill that is fit to ship, or reports every reason why it is not.
pub fn gate(files: &SkillFiles) -> Result<Skill> {
    let skill = Skill::load(files).and_then(|skill| {
        skill.folder()?;
        manifest::check_dependency_count(skill.manifest.dependencies.len())?;
        Ok(skill)
    });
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
        for leak in secrets::scan(reader, size).cannot("read", &file.origin)? {
            errors.push(Error::new(
                "secret",
                format!("`{}` line {}: {}", file.path, leak.line, leak.message),
                "Remove and revoke the secret, or list the file in `.skillignore`.",
            ));
        }
    }
    Error::combine(errors).map_or(skill, Err)
}

//! What an install writes for a skill: its verified files, and those that we generate.

use std::fs;
use std::path::PathBuf;

use skillpkg_formats::package::{SKILL_MD, Skill, SkillFiles, Tree, TreeFile};
use skillpkg_formats::project::{Delivery, Named};
use skillpkg_formats::{Digest, IoContext, Result};

use super::unpack::{Unpack, in_scratch, unpack};
use crate::license;
use crate::source::Sources;

/// Locked skills' files and trees as an install writes them, in temporary folders.
pub fn as_installed(sources: &Sources, skills: &[Named]) -> Result<Vec<(SkillFiles, Tree)>> {
    in_scratch(sources, skills, |places| fill(sources, &places))
}

/// Like [`as_installed`], but writes only the skills that a generated file is made from.
pub fn trees_as_installed(sources: &Sources, skills: &[Named]) -> Result<Vec<Tree>> {
    let jobs = skills.iter().copied().map(Unpack::nowhere);
    let trees = unpack(sources, jobs.collect())?;
    let complete = |(named, tree): (&Named, Tree)| match named.1.delivery().is_plain()
        && tree.files.contains_key(SKILL_MD)
    {
        true => Ok(tree),
        false => Ok(as_installed(sources, &[*named])?.remove(0).1),
    };
    skills.iter().zip(trees).map(complete).collect()
}

/// Unpacks skills into their folders as an install writes them. A sealed one is verified, and none of it is written.
pub fn fill(sources: &Sources, skills: &[(Named, Vec<PathBuf>)]) -> Result<Vec<Tree>> {
    let jobs = skills
        .iter()
        .map(|(named, folders)| match named.1.delivery() {
            Delivery::Sealed => Unpack::nowhere(*named),
            Delivery::Plain | Delivery::Licensed => Unpack::to(*named, folders.clone()),
        });
    let trees = unpack(sources, jobs.collect())?.into_iter().zip(skills);
    trees
        .map(|(tree, (named, folders))| complete(sources, *named, tree, folders))
        .collect()
}

/// Adds the files that we generate, and returns the tree as installed.
fn complete(
    sources: &Sources,
    (id, skill): Named,
    mut tree: Tree,
    folders: &[PathBuf],
) -> Result<Tree> {
    let mut generated: Vec<(&str, Vec<u8>)> = Vec::new();
    if let (Delivery::Sealed, Some(version)) = (skill.delivery(), skill.version()) {
        let release = sources.releases.release(id, version)?;
        tree = Tree::default();
        generated.push((
            SKILL_MD,
            license::stub(id, skill, &release.verified()?.claims().description).into(),
        ));
    } else if !tree.files.contains_key(SKILL_MD) {
        // It tells agents how to call the card.
        let card = Skill::load(&SkillFiles::unpacked(&folders[0], &tree))?.card;
        generated
            .extend(card.map(|(_, card)| (SKILL_MD, card.skill_md(skill.folder.as_str()).into())));
    }
    if skill.delivery() == Delivery::Licensed {
        generated.push(license::ignore_file(&folders[0])?);
    }
    for (name, content) in generated {
        for folder in folders {
            fs::create_dir_all(folder)
                .and_then(|()| fs::write(folder.join(name), &content))
                .cannot("write in", folder)?;
        }
        let executable = tree.files.get(name).is_some_and(|file| file.executable);
        tree.files.insert(
            name.to_owned(),
            TreeFile {
                executable,
                size: content.len() as u64,
                digest: Digest::of(&content),
            },
        );
    }
    if skill.delivery() == Delivery::Licensed {
        folders
            .iter()
            .try_for_each(|folder| license::protect(folder, &tree))?;
    }
    Ok(tree)
}

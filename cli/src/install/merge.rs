//! Carries a user's edits over to a new version.

use std::fs;
use std::path::Path;

use skillpkg_formats::package::files::is_executable;
use skillpkg_formats::package::{SkillFiles, read_document};
use skillpkg_formats::tools::diff;
use skillpkg_formats::{Digest, IoContext, Result, limits};

use crate::base::disk;
use crate::project::{Change, Edit, Snapshot};

/// Applies `edits`, which `mine` made to `base`, to the new files in `staged`, and returns the paths
/// that conflict. With no `base`, the staged files are the base.
pub fn merge(
    base: Option<&SkillFiles>,
    mine: &Snapshot,
    edits: &[Edit],
    staged: &Path,
) -> Result<Vec<String>> {
    let mut conflicts = Vec::new();
    let is_of_a_file =
        |edit: &&Edit| edit.change == Change::Deleted || mine.tree.files.contains_key(&edit.path);
    // Deletions go first, since a folder may have taken a file's place.
    let (deleted, changed): (Vec<_>, Vec<_>) =
        (edits.iter().filter(is_of_a_file)).partition(|edit| edit.change == Change::Deleted);
    for edit in deleted.into_iter().chain(changed) {
        let (edited, target) = (mine.folder.join(&edit.path), staged.join(&edit.path));
        let digest = |path: &Path| fs::File::open(path).and_then(Digest::of_reader).ok();
        let original = base.and_then(|base| Some((base, base.get(&edit.path)?)));
        let is_untouched_upstream = match (base, original) {
            (None, _) => true,
            (_, Some((base, file))) => {
                Digest::of_reader(base.open(file)?.1).ok() == digest(&target)
            }
            (_, None) => {
                target.symlink_metadata().is_err() && !target.ancestors().any(Path::is_file)
            }
        };
        if edit.change == Change::Deleted {
            if target.is_file() && is_untouched_upstream {
                fs::remove_file(&target).cannot("remove", &target)?;
            } else if target.exists() {
                conflicts.push(edit.path.clone());
            }
        } else if is_untouched_upstream || (edited.is_file() && digest(&edited) == digest(&target))
        {
            disk::copy_durably(&edited, &target).cannot("copy", &edited)?;
        } else {
            let merged = original.and_then(|(base, file)| {
                let read = |path: &Path| {
                    fs::read(path).ok().filter(|_| {
                        path.metadata()
                            .is_ok_and(|m| m.len() <= limits::DOCUMENT_BYTES)
                    })
                };
                let text = merge_text(
                    read_document(&**base.source(), &file.origin).ok()?,
                    read(&edited)?,
                    read(&target)?,
                )?;
                let permissions = edited
                    .metadata()
                    .ok()
                    .filter(|metadata| is_executable(metadata) != Some(file.executable));
                Some((
                    text,
                    permissions
                        .or_else(|| target.metadata().ok())?
                        .permissions(),
                ))
            });
            match merged {
                Some((text, permissions)) => {
                    disk::replace(&target, text, disk::WriteMode::Durable)?;
                    fs::set_permissions(&target, permissions).cannot("write", &target)?;
                }
                None => conflicts.push(edit.path.clone()),
            }
        }
    }
    for other in &mine.others {
        let target = staged.join(other);
        if target.symlink_metadata().is_ok() || target.ancestors().any(Path::is_file) {
            conflicts.push(other.to_string_lossy().into_owned());
        } else if mine.is_link {
            // A real folder's are moved when it is swapped; what a link leads to stays whole.
            let original = mine.folder.join(other);
            disk::copy_durably(&original, &target).cannot("copy", &original)?;
        }
    }
    conflicts.sort();
    Ok(conflicts)
}

/// Merges regardless of line ends, and gives the result the new version's.
fn merge_text(base: Vec<u8>, mine: Vec<u8>, theirs: Vec<u8>) -> Option<String> {
    let [base, mine, theirs] = [base, mine, theirs].map(|bytes| {
        String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
    });
    let is_crlf = theirs.as_ref()?.contains("\r\n");
    let [base, mine, theirs] = [base?, mine?, theirs?].map(|text| text.replace("\r\n", "\n"));
    let merged = diff::merge(&base, &mine, &theirs)?;
    Some(if is_crlf {
        merged.replace('\n', "\r\n")
    } else {
        merged
    })
}

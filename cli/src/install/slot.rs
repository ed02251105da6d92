//! One step of a plan.

use std::path::PathBuf;
use std::sync::Arc;

use skillpkg_formats::package::{Folder, SkillFiles, Tree};
use skillpkg_formats::project::Named;
use skillpkg_formats::project::conflict;
use skillpkg_formats::{Digest, Error, FolderName, SkillId};
use skillpkg_formats::{Reason, limits};

use crate::base::words;
use crate::project::Project;
use crate::project::{Edit, Installed, SkillsFolder, Snapshot};

/// One skill's folder in one skills folder.
pub struct Slot<'a> {
    pub root: SkillsFolder,
    pub folder: &'a FolderName,
    pub wanted: Option<Named<'a>>,
    /// What the lock had for this folder when the command began.
    pub previous: Option<Named<'a>>,
    pub recorded: Option<&'a Arc<Installed>>,
    pub found: Option<Snapshot>,
    /// The wanted skill's verified files.
    pub staged: Option<PathBuf>,
    /// The wanted skill's tree as we write it, generated files included.
    pub tree: Tree,
    pub action: Action,
    /// The wanted skill is a working copy from `install --dev`.
    pub is_dev: bool,
    /// The folder is the wanted skill's own source.
    pub is_in_place: bool,
    /// Its skills folder gets only the skills that name it.
    pub is_restricted: bool,
    /// The wanted skill has been checked against its signature or source.
    pub is_verified: bool,
    /// A pull or a branch switch has moved the folder along with the lock, past what the record says.
    pub was_pulled: bool,
}

pub enum Action {
    /// The wanted skill is there, with these edits.
    Keep(Vec<Edit>),
    /// Puts the staged files in place or, where nothing is wanted, removes what is there.
    Swap,
    /// The same, after a backup of the user's files.
    SwapWithBackup,
    /// The same, with the user's edits merged into the staged files.
    SwapMerged(Vec<Edit>),
    /// Nothing is wanted, but the folder is not ours to remove, for this reason.
    Leave(String),
    Blocked(Error),
}

impl Slot<'_> {
    pub fn path(&self) -> PathBuf {
        self.root.join(self.folder.as_str())
    }

    /// The skill that is there now, as far as we know.
    pub fn current(&self) -> Option<Named<'_>> {
        self.recorded
            .map(|installed| (&installed.id, &installed.skill))
            .or(self.previous)
    }

    /// The skill that the folder's edits were made to.
    pub fn base(&self) -> Option<Named<'_>> {
        self.previous.filter(|_| self.was_pulled).or(self.current())
    }

    /// Whether the folder shows that this machine installed it.
    pub fn was_installed_here(&self) -> bool {
        (self.recorded.zip(self.found.as_ref()))
            .is_some_and(|(entry, found)| entry.was_installed_here(found))
    }

    /// The record's entry, if this machine wrote it.
    pub fn proven(&self) -> Option<&Installed> {
        self.recorded
            .map(|entry| &**entry)
            .filter(|entry| !entry.unproven)
    }

    /// A link is replaced by a copy. So is a signed skill that came from elsewhere with compiled code in it.
    pub fn may_adopt(&self, found: &Snapshot) -> bool {
        let is_signed = self
            .wanted
            .is_some_and(|(_, skill)| skill.release().is_some());
        // A pull has put another skill in the folder, which must not inherit the first one's secrets.
        let has_others_files =
            !found.run_time.is_empty() && self.recorded.is_some() && !self.stays_the_same_skill();
        !(found.is_link
            || has_others_files
            || (found.has_ignored_folder && is_signed && self.proven().is_none()))
    }

    /// Whether the wanted skill is the one that is there, at whichever revision.
    pub fn stays_the_same_skill(&self) -> bool {
        self.wanted
            .zip(self.current())
            .is_some_and(|((id, new), (old_id, old))| {
                let is_same_source = match (new.git(), old.git(), new.source().zip(old.source())) {
                    (Some(new), Some(old), _) => new.repository() == old.repository(),
                    (.., Some((new, old))) if new.is_same_place(old) => true,
                    _ => new.release().is_some() && old.release().is_some(),
                };
                id == old_id
                    && (is_same_source
                        || self.is_dev
                        || self.recorded.is_some_and(|entry| entry.dev))
            })
    }

    pub fn id(&self) -> &SkillId {
        self.wanted
            .or(self.current())
            .expect("a slot is wanted, recorded or was locked")
            .0
    }

    /// What git's merge has left in the folder is no edit to keep.
    pub fn conflict_markers(&self, project: &Project, edits: &[Edit]) -> Option<Error> {
        let read = |edit: &Edit| {
            self.found
                .as_ref()?
                .tree
                .files
                .get(&edit.path)
                .filter(|file| file.size <= limits::MIB)?;
            std::fs::read_to_string(self.path().join(&edit.path)).ok()
        };
        let has_markers = |edit: &&Edit| {
            read(edit)
                .is_some_and(|text| conflict::has_markers(&text) && text.contains("\n>>>>>>> "))
        };
        let files = words::list(edits.iter().filter(has_markers).map(|edit| &edit.path), 5);
        let message = format!(
            "`{}` has merge-conflict markers in: {files}",
            project.show(&self.path())
        );
        let suggestion = format!(
            "Run `skillpkg install{} --force` to back it up and write the locked version, or resolve them by hand.",
            project.scope_flag()
        );
        (!files.is_empty()).then(|| Reason::MergeConflict.error(message, suggestion))
    }

    pub fn obstacle(&self) -> Option<&Error> {
        match &self.action {
            Action::Blocked(error) => Some(error),
            _ => None,
        }
    }

    /// Whether it stays, and the record already says all that was found.
    pub fn is_as_recorded(&self, chain: Option<Digest>) -> bool {
        let is_same = |recorded: &Arc<Installed>| {
            self.wanted == Some((&recorded.id, &recorded.skill))
                && (
                    recorded.verified,
                    recorded.chain,
                    recorded.dev,
                    recorded.in_place,
                    recorded.unproven,
                ) == (
                    self.is_verified,
                    chain,
                    self.is_dev,
                    self.is_in_place,
                    false,
                )
                && recorded.restricted == self.is_restricted
                && recorded.files.len() == self.tree.files.len()
        };
        matches!(self.action, Action::Keep(_))
            && self.recorded.is_some_and(is_same)
            && self.found.as_ref().is_some_and(|found| !found.was_hashed)
    }

    /// The wanted skill's files, if they are on disk with nothing edited or generated.
    pub fn pristine_files(&self) -> Option<SkillFiles> {
        let (folder, tree) = match (&self.action, &self.found) {
            (Action::Keep(_), Some(found)) => (&found.folder, &found.tree),
            (Action::Swap | Action::SwapWithBackup, _) => (self.staged.as_ref()?, &self.tree),
            _ => return None,
        };
        let source = Arc::new(Folder::unpacked(folder).named(self.folder.as_str()));
        (tree.digest() == self.wanted?.1.tree).then(|| SkillFiles::of_tree(source, tree))
    }

    pub fn swaps(&self) -> bool {
        matches!(
            self.action,
            Action::Swap | Action::SwapWithBackup | Action::SwapMerged(_)
        )
    }
}

//! The skills that are served, kept in step with what is installed and registered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use skillpkg_formats::{Error, ErrorKind, Result};
use tokio::sync::watch;

use super::documents::{Document, Documents};
use super::served::{Place, Served};
use super::tools::Tools;
use crate::base::Context;
use crate::executor::catalog::{self, NamedSkill};

pub struct ServedSkills {
    context: Context,
    /// In the catalogue's order, which settles who keeps a tool's name.
    loaded: Mutex<Vec<Arc<Loaded>>>,
    pub listing: watch::Sender<Arc<Lists>>,
}

#[derive(Default)]
pub struct Lists {
    pub tools: Tools,
    pub documents: Documents,
}

/// What one name serves: nothing, if it cannot be loaded.
struct Loaded {
    place: Arc<Place>,
    skills: Vec<Arc<Served>>,
    document: Option<Arc<Document>>,
    /// Why policy holds it back, which may change while its files do not.
    refusal: Option<Error>,
}

impl ServedSkills {
    pub fn new(context: &Context) -> Result<Self> {
        let skills = Self {
            context: context.clone(),
            loaded: Mutex::default(),
            listing: watch::Sender::default(),
        };
        skills.reload(context).map(|()| skills)
    }

    /// The listing as it was last made.
    pub fn known(&self) -> Arc<Lists> {
        self.listing.borrow().clone()
    }

    /// The listing as it is now.
    pub fn current(&self) -> Result<Arc<Lists>> {
        self.reload(&self.context.reloaded()?)?;
        Ok(self.known())
    }

    /// A listing that is right about one skill, without looking at all the others.
    pub fn current_for(&self, find: impl Fn(&Lists) -> Option<&Served>) -> Result<Arc<Lists>> {
        let known = self.known();
        match find(&known) {
            Some(skill) if skill.place.is_unchanged() => Ok(known),
            _ => self.current(),
        }
    }

    /// Loads only what has changed, so a sealed skill is not opened, nor a broken one named, again.
    fn reload(&self, context: &Context) -> Result<()> {
        let mut loaded = self.loaded.lock().expect("no thread panics");
        let by_name: HashMap<&str, &Arc<Loaded>> = (loaded.iter())
            .map(|old| (&*old.place.entry.name, old))
            .collect();
        let keep_or_load = |entry: NamedSkill| match by_name.get(&*entry.name) {
            Some(&old)
                if old.place.entry.path == entry.path
                    && old.place.is_unchanged()
                    && (old.refusal.is_none() || old.refusal == entry.load(context).err()) =>
            {
                old.clone()
            }
            _ => Arc::new(Loaded::new(context, entry)),
        };
        let entries = catalog::entries(context)?;
        let now: Vec<_> = entries.into_iter().map(keep_or_load).collect();
        let is_kept = |(new, old)| Arc::ptr_eq(new, old);
        if now.len() != loaded.len() || !now.iter().zip(&*loaded).all(is_kept) {
            self.listing.send_replace(Arc::new(Lists {
                tools: Tools::new(now.iter().flat_map(|one| &one.skills)),
                documents: Documents::new(now.iter().flat_map(|one| &one.document)),
            }));
            *loaded = now;
        }
        Ok(())
    }
}

impl Loaded {
    fn new(context: &Context, entry: NamedSkill) -> Self {
        let place = Arc::new(Place::of(entry));
        let serve = |skill: &_| Arc::new(Served::new(context, &place, skill));
        let mut skills = Vec::new();
        let document = place.entry.load(context).and_then(|opened| {
            skills.extend(opened.iter().map(serve));
            Document::of(&opened[0], skills[0].clone())
        });
        let refusal = (document.as_ref().err())
            .filter(|error| error.kind == ErrorKind::Integrity)
            .cloned();
        let document = document.unwrap_or_else(|error| {
            let name = &place.entry.name;
            (context.ui).warn(error.about(format!("`{name}` is not served")));
            None
        });
        Self {
            place,
            skills,
            document: document.map(Arc::new),
            refusal,
        }
    }
}

//! `SKILL.md` skills as MCP prompts, and their files as resources at `skill://NAME/PATH`.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use rmcp::ErrorData;
use rmcp::model::{
    GetPromptResult, Prompt, PromptMessage, ReadResourceResult, Resource, ResourceContents, Role,
};
use skillpkg_formats::package::{Folder, SKILL_MD, Skill, SkillFiles, read_document};
use skillpkg_formats::{Result, text};
use url::Url;

use super::failed;
use super::served::Served;
use crate::executor::catalog::Runnable;

#[derive(Default)]
pub struct Documents {
    skills: BTreeMap<String, Arc<Document>>,
}

pub struct Document {
    description: String,
    /// Where each of its files is in its folder, with links followed.
    files: BTreeMap<String, String>,
    served: Arc<Served>,
}

impl Document {
    /// `opened` is `served` with its files. `None` if it has no `SKILL.md` of its own.
    pub fn of(opened: &Runnable, served: Arc<Served>) -> Result<Option<Self>> {
        if !opened.owns_folder || !opened.has(SKILL_MD) {
            return Ok(None);
        }
        let name = &served.place.entry.name;
        let files = SkillFiles::select(Arc::new(Folder::unpacked(&opened.folder)), "")?;
        let text = files.read_text(SKILL_MD)?.unwrap_or_default();
        // The generated one only says how to call what is already a tool.
        if (opened.card.as_ref()).is_some_and(|card| card.skill_md(name) == text) {
            return Ok(None);
        }
        let files = files.files.into_iter();
        Ok(Some(Self {
            description: Skill::parse(text, name)?.description,
            files: files.map(|file| (file.path, file.origin)).collect(),
            served,
        }))
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        let origin = self.files.get(path).map_or(path, String::as_str);
        read_document(&Folder::unpacked(&self.served.open()?.folder), origin)
    }
}

impl Documents {
    pub fn new<'a>(documents: impl Iterator<Item = &'a Arc<Document>>) -> Self {
        let named = |one: &Arc<Document>| (one.served.place.entry.name.clone(), one.clone());
        let skills = documents.map(named).collect();
        Self { skills }
    }

    pub fn find(&self, name: &str) -> Option<&Served> {
        Some(&self.skills.get(name)?.served)
    }

    pub fn holder_of(&self, address: &str) -> Option<&Served> {
        Some(&self.locate(address)?.0.served)
    }

    /// Only a listed file is found, so no address leads out of a skill.
    fn locate(&self, address: &str) -> Option<(&Document, &str)> {
        let decoded = percent_decode_str(address).decode_utf8_lossy();
        let (name, path) = decoded.strip_prefix("skill://")?.split_once('/')?;
        let document = self.skills.get(name)?;
        Some((document, document.files.get_key_value(path)?.0))
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        let prompt = |(name, document): (&String, &Arc<Document>)| {
            Prompt::new(name, Some(&document.description), None)
        };
        self.skills.iter().map(prompt).collect()
    }

    pub fn prompt(&self, name: &str) -> Result<GetPromptResult, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no prompt `{name}`"), None);
        let document = self.skills.get(name).ok_or_else(unknown)?;
        let load = || {
            let bytes = document.read(SKILL_MD)?;
            Skill::parse(text::decode(&bytes, SKILL_MD)?.to_owned(), name)
        };
        let mut text = load().map_err(failed)?.body().trim().to_owned();
        if document.files.len() > 1 {
            text += "\n\nThis skill's files are the resources under ";
            text += &uri(name, "");
        }
        let result = GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]);
        Ok(result.with_description(&document.description))
    }

    pub fn resources(&self) -> Vec<Resource> {
        let mut resources = Vec::new();
        for (name, document) in &self.skills {
            for path in document.files.keys() {
                let mut resource = Resource::new(uri(name, path), format!("{name}/{path}"));
                resource.description = (path == SKILL_MD).then(|| document.description.clone());
                resource.mime_type = media_type(path).map(str::to_owned);
                resources.push(resource);
            }
        }
        resources
    }

    pub fn resource(&self, address: &str) -> Result<ReadResourceResult, ErrorData> {
        let (document, path) = self.locate(address).ok_or_else(|| {
            ErrorData::resource_not_found(format!("there is no resource `{address}`"), None)
        })?;
        let bytes = document.read(path).map_err(failed)?;
        let contents = match String::from_utf8(bytes) {
            Ok(text) => ResourceContents::text(text, address)
                .with_mime_type(media_type(path).unwrap_or("text/plain")),
            Err(binary) => ResourceContents::blob(STANDARD.encode(binary.as_bytes()), address),
        };
        Ok(ReadResourceResult::new(vec![contents]))
    }
}

fn uri(name: &str, path: &str) -> String {
    let mut url = Url::parse(&format!("skill://{name}/")).expect("a folder's name is a valid host");
    (url.path_segments_mut().expect("it has a host"))
        .pop()
        .extend(path.split('/'));
    url.into()
}

fn media_type(path: &str) -> Option<&'static str> {
    path.ends_with(".md").then_some("text/markdown")
}

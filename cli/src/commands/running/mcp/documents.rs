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
use skillpkg_formats::files::{Folder, SkillFiles, read_document};
use skillpkg_formats::skill::{SKILL_MD, Skill};
use skillpkg_formats::{Error, Result, text};
use url::Url;

use super::served::Served;
use crate::executor::catalog::Runnable;

#[derive(Default)]
pub struct Documents {
    skills: BTreeMap<String, Document>,
}

struct Document {
    description: String,
    /// Where each of its files is in its folder, with links followed.
    files: BTreeMap<String, String>,
    served: Served,
}

impl Document {
    fn read(&self, origin: &str) -> Result<Vec<u8>> {
        read_document(&Folder::unpacked(&self.served.open()?.folder), origin)
    }
}

fn failed(error: Error) -> ErrorData {
    ErrorData::internal_error(error.message.clone(), Some(serde_json::json!(error)))
}

impl Documents {
    pub fn add(&mut self, name: &str, source: &Runnable, served: Served) -> Result<()> {
        if !source.owns_folder || !source.has(SKILL_MD) {
            return Ok(());
        }
        let files = SkillFiles::select(Arc::new(Folder::unpacked(&source.folder)), "")?;
        let text = files.read_text(SKILL_MD)?.unwrap_or_default();
        // The generated one only says how to call what is already a tool.
        if (source.card.as_ref()).is_none_or(|card| card.skill_md(name) != text) {
            let document = Document {
                description: Skill::parse(text, name)?.description,
                files: files
                    .files
                    .into_iter()
                    .map(|file| (file.path, file.origin))
                    .collect(),
                served,
            };
            self.skills.insert(name.to_owned(), document);
        }
        Ok(())
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        let prompt = |(name, document): (&String, &Document)| {
            Prompt::new(name, Some(&document.description), None)
        };
        self.skills.iter().map(prompt).collect()
    }

    pub fn prompt(&self, name: &str) -> Result<GetPromptResult, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no prompt `{name}`"), None);
        let document = self.skills.get(name).ok_or_else(unknown)?;
        let load = || {
            let bytes = document.read(
                document
                    .files
                    .get(SKILL_MD)
                    .map_or(SKILL_MD, String::as_str),
            )?;
            Skill::parse(text::decode(&bytes, SKILL_MD)?.to_owned(), name)
        };
        let mut text = load().map_err(failed)?.body().trim().to_owned();
        if document.files.len() > 1 {
            text += &format!(
                "\n\nThis skill's files are the resources under {}",
                uri(name, "")
            );
        }
        let result = GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]);
        Ok(result.with_description(&document.description))
    }

    pub fn resources(&self) -> Vec<Resource> {
        let mut resources = Vec::new();
        for (name, document) in &self.skills {
            for path in document.files.keys() {
                let mut resource = Resource::new(uri(name, path), format!("{name}/{path}"));
                if path == SKILL_MD {
                    resource = resource.with_description(&document.description);
                }
                resource.mime_type = media_type(path).map(str::to_owned);
                resources.push(resource);
            }
        }
        resources
    }

    /// Only a listed file can be read, so no address leads out of a skill.
    pub fn resource(&self, address: &str) -> Result<ReadResourceResult, ErrorData> {
        let decoded = percent_decode_str(address).decode_utf8_lossy();
        let place = decoded
            .strip_prefix("skill://")
            .and_then(|rest| rest.split_once('/'));
        let found = place.and_then(|(name, path)| {
            let document = self.skills.get(name)?;
            Some((document, document.files.get_key_value(path)?))
        });
        let (document, (path, origin)) = found.ok_or_else(|| {
            ErrorData::resource_not_found(format!("there is no resource `{address}`"), None)
        })?;
        let bytes = document.read(origin).map_err(failed)?;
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

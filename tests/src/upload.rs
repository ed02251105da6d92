use std::collections::BTreeMap;

use flate2::Compression;
use flate2::write::GzEncoder;
use skillpkg_formats::package::{SKILL_MD, Skill, Tree, TreeFile};
use skillpkg_formats::protocol::{ReleaseClaims, wire};
use skillpkg_formats::{Digest, PackageName, Version};
use skillpkg_keys::{OwnerChain, SigningKey, sign_release};

/// A release of one file, made without the client, so that a test can alter it or make very many.
pub struct Upload {
    pub claims: ReleaseClaims,
    pub archive: Vec<u8>,
    pub chain: OwnerChain,
    version: Version,
}

impl Upload {
    pub fn new(name: &str, version: &str, text: &str, key: &SigningKey) -> Self {
        let (name, size): (PackageName, _) = (name.parse().unwrap(), text.len() as u64);
        let mut header = tar::Header::new_ustar();
        header.set_size(size);
        header.set_mode(0o644);
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        tar.append_data(&mut header, SKILL_MD, text.as_bytes())
            .unwrap();
        let archive = tar.into_inner().unwrap().finish().unwrap();

        let file = TreeFile {
            executable: false,
            size,
            digest: Digest::of(text),
        };
        let skill = Skill::parse(text.to_owned(), name.base()).unwrap();
        let chain = OwnerChain::start(name.namespace(), key);
        let claims = serde_json::json!({
            "name": name,
            "version": version,
            "tree": Tree { files: [(SKILL_MD.to_owned(), file)].into() }.digest(),
            "blob": Digest::of(&archive),
            "size": archive.len(),
            "chain": chain.id(),
            "folder": name.base(),
            "description": skill.description,
            "tags": skill.tags(),
        });
        let claims = serde_json::from_value(claims).unwrap();
        Self {
            claims,
            archive,
            chain,
            version: version.parse().unwrap(),
        }
    }

    /// The body of `POST /v1/publish`, with the claims signed as they now are.
    pub fn body(uploads: &[Self], key: &SigningKey) -> Vec<u8> {
        let release = |upload: &Self| {
            let envelope = sign_release(&upload.claims, key);
            let fields = serde_json::json!({ "name": upload.claims.name, "version": upload.version, "envelope": envelope });
            serde_json::from_value::<wire::Upload>(fields).unwrap()
        };
        let chain = |upload: &Self| {
            (
                upload.chain.namespace().clone(),
                upload.chain.envelopes().to_vec(),
            )
        };
        let request = wire::PublishRequest {
            releases: uploads.iter().map(release).collect(),
            chains: BTreeMap::from_iter(uploads.iter().map(chain)),
        };
        let header = serde_json::to_vec(&request).unwrap();
        let frames = [&header]
            .into_iter()
            .chain(uploads.iter().map(|upload| &upload.archive));
        frames.fold(Vec::new(), |mut body, frame| {
            body.extend((frame.len() as u64).to_be_bytes());
            body.extend(frame);
            body
        })
    }
}

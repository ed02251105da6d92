//! Cards as MCP tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::json;
use skillpkg_formats::package::card::Values;

use super::served::Served;
use crate::base::interrupt::Cancel;
use crate::executor::catalog::Runnable;
use crate::executor::job::{Caller, Runner};

/// The shortest limit among common clients, less room for a number.
const LONGEST_NAME: usize = 60;
/// The end of a failed run's streams, which is where the cause is.
const TAIL_BYTES: usize = 4096;

#[derive(Default)]
pub struct Tools {
    cards: BTreeMap<String, Arc<Served>>,
}

impl Tools {
    pub fn new<'a>(skills: impl Iterator<Item = &'a Arc<Served>>) -> Self {
        let mut cards = BTreeMap::new();
        for served in skills.filter(|served| served.listed.card.is_some()) {
            // A tool's name is ASCII; its title keeps the skill's own.
            let spell = |c: char| match c {
                'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' => c.to_string(),
                _ => format!("u{:x}", u32::from(c)),
            };
            let mut base: String = served.listed.name.chars().map(spell).collect();
            base.truncate(LONGEST_NAME);
            let numbered = (2..).map(|n| format!("{base}-{n}"));
            let mut names = [base.clone()].into_iter().chain(numbered);
            let name = names.find(|name| !cards.contains_key(name));
            cards.extend(name.map(|name| (name, served.clone())));
        }
        Self { cards }
    }

    pub fn list(&self) -> Vec<Tool> {
        let describe = |(name, served): (&String, &Arc<Served>)| {
            let skill = &served.listed;
            let card = skill.card.as_ref()?;
            let tool = Tool::new(name.clone(), card.description.clone(), card.input_schema());
            let mut tool = tool.with_title(&skill.name);
            tool.output_schema = (!card.outputs.is_empty()).then(|| card.output_schema().into());
            Some(tool)
        };
        self.cards.iter().filter_map(describe).collect()
    }

    pub fn find(&self, name: &str) -> Option<&Served> {
        self.cards.get(name).map(Arc::as_ref)
    }

    pub fn call(
        &self,
        runner: &Runner,
        name: &str,
        arguments: Values,
        cancel: &Cancel,
    ) -> Result<CallToolResult, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{name}`"), None);
        Ok(match self.find(name).ok_or_else(unknown)?.open() {
            Ok(skill) => run(runner, &skill, arguments, cancel),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(json!(error).to_string())]),
        })
    }
}

fn run(runner: &Runner, skill: &Runnable, arguments: Values, cancel: &Cancel) -> CallToolResult {
    let card = skill.card.as_ref().expect("only cards are tools");
    let mut job = runner.job(skill, Caller::Model, cancel);
    let result = job.run_card(card, arguments);
    let tail = |bytes: &[u8]| {
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]).into_owned()
    };
    let mut result = match result {
        Ok(outputs) if outputs.is_empty() => {
            let stdout = String::from_utf8_lossy(&job.outcome.stdout);
            CallToolResult::success(vec![ContentBlock::text(stdout)])
        }
        Ok(outputs) => CallToolResult::structured(outputs.into()),
        Err(error) => {
            let mut failure = json!(error);
            failure["stdout"] = tail(&job.outcome.stdout).into();
            failure["stderr"] = tail(&job.outcome.stderr).into();
            CallToolResult::error(vec![ContentBlock::text(failure.to_string())])
        }
    };
    (result.content).extend(job.warnings.into_iter().map(ContentBlock::text));
    result
}

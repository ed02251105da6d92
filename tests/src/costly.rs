//! Skills that are cheap to publish, and would be costly to show.

use crate::{User, skill_md, write};

pub struct Costly {
    pub name: &'static str,
    /// The files of its first or its second release, over a plain `SKILL.md`.
    pub files: fn(bool) -> Vec<(String, String)>,
}

pub fn body(text: String) -> Vec<(String, String)> {
    vec![("SKILL.md".to_owned(), skill_md("a", &text))]
}

pub fn numbered(count: usize, file: impl Fn(usize) -> (String, String)) -> Vec<(String, String)> {
    (0..count).map(file).collect()
}

pub fn skills() -> Vec<Costly> {
    let skill = |name, files| Costly { name, files };
    vec![
        skill("lists", |_| body("- ".repeat(250_000) + "x")),
        skill("quotes", |_| body(">".repeat(500_000))),
        skill("emphasis", |_| {
            body("*a ".repeat(80_000) + &"b* ".repeat(80_000))
        }),
        skill("tables", |_| {
            body(
                format!(
                    "{}\n{}\n{}\n",
                    "|a".repeat(500),
                    "|-".repeat(500),
                    "|b\n".repeat(500)
                )
                .repeat(140),
            )
        }),
        skill("fences", |_| body("``` ".repeat(50_000))),
        skill("links", |_| {
            body(format!(
                "[a]: {}\n\n{}",
                "b".repeat(400),
                "[a] ".repeat(120_000)
            ))
        }),
        skill("commands", |_| {
            body((0..40_000).map(|number| format!(" !`{number}`")).collect())
        }),
        skill("lines", |is_new| {
            vec![(
                "data".to_owned(),
                if is_new { "\n" } else { "\"" }.repeat(500_000),
            )]
        }),
        skill("repeats", |is_new| {
            numbered(25, |number| {
                (
                    format!("data{number}"),
                    if is_new { "new\n" } else { "old\n" }.repeat(10_000),
                )
            })
        }),
        skill("prompts", |_| {
            let text = format!("---\nk: [{}1]\n---\n", "1,".repeat(120_000));
            let mut files = numbered(100, |number| {
                (format!("commands/{number}.md"), format!("{text}{number}"))
            });
            files.push((".claude-plugin/plugin.json".to_owned(), "{}".to_owned()));
            files
        }),
        skill("many", |_| {
            numbered(17_000, |number| {
                (format!("notes/{number}.md"), number.to_string())
            })
        }),
    ]
}

impl Costly {
    /// Publishes both releases.
    pub fn publish(&self, user: &User) {
        let folder = std::path::PathBuf::from(user.skill("a", &[]));
        for (version, is_new) in [("1.0.0", false), ("2.0.0", true)] {
            for (path, content) in (self.files)(is_new)
                .into_iter()
                .chain([("version".to_owned(), version.to_owned())])
            {
                write(&folder.join(path), content);
            }
            user.run(&[
                "publish",
                folder.to_str().unwrap(),
                "--name",
                self.name,
                "--version",
                version,
            ])
            .succeeds();
        }
    }

    pub fn pages(&self) -> Vec<String> {
        let (file, _) = (self.files)(true).remove(0);
        let views = [
            "",
            "/diff",
            "/files",
            "/versions",
            &format!("/files/{file}"),
        ];
        views
            .map(|view| format!("/packages/{}{view}", self.name))
            .to_vec()
    }
}

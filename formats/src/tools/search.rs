//! Ranked search over names, tags and descriptions.
//!
//! Scripts that are written without spaces are indexed by single characters and by pairs, which
//! finds Chinese, Japanese and Korean words without a dictionary.
//!
//! ```
//! use skillpkg_formats::tools::search::Index;
//!
//! let mut index = Index::default();
//! index.add("notes", &[], "Keeps notes, also from a PDF.");
//! let pdf = index.add("pdf-tools", &[], "提取文档中的表格");
//! let best = |query| index.rank(query, &[true, true]).into_iter().max_by_key(|hit| hit.score);
//! assert_eq!(best("PDFs").unwrap().document, pdf);
//! assert_eq!(best("表格提取").unwrap().document, pdf);
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use unicode_normalization::UnicodeNormalization;

const QUERY_TERMS: usize = 16;
pub const QUERY_BYTES: usize = 2000;
/// A query's word also matches this many longer ones that start with it.
const COMPLETIONS: usize = 64;

/// Where a term stands, in a posting's two low bits. A later place counts for more.
#[derive(Clone, Copy)]
enum Place {
    Description,
    Tag,
    Name,
    ShortName,
}

const WEIGHTS: [f32; 4] = [1.0, 2.5, 4.0, 5.0];

#[derive(Default)]
pub struct Index {
    postings: BTreeMap<Box<str>, Vec<u32>>,
    documents: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Ranked {
    /// As [`Index::add`] numbered it.
    pub document: usize,
    pub score: u32,
}

impl Index {
    /// Gives the document's number. They count up from zero.
    pub fn add(&mut self, name: &str, tags: &[String], description: &str) -> usize {
        let name = terms(name, true);
        let in_name = if name.len() <= 2 {
            Place::ShortName
        } else {
            Place::Name
        };
        let mut places = BTreeMap::new();
        places.extend(
            terms(description, true)
                .into_iter()
                .map(|t| (t, Place::Description)),
        );
        places.extend(
            tags.iter()
                .flat_map(|tag| terms(tag, true))
                .map(|t| (t, Place::Tag)),
        );
        places.extend(name.into_iter().map(|term| (term, in_name)));
        for (term, place) in places {
            let posting = self.documents << 2 | place as u32;
            self.postings.entry(term.into()).or_default().push(posting);
        }
        self.documents += 1;
        self.documents as usize - 1
    }

    /// The documents that have most of the query's terms or, if none has, any of them, unsorted.
    /// Those that are not `visible` have no effect on the others' scores.
    pub fn rank(&self, query: &str, visible: &[bool]) -> Vec<Ranked> {
        let wanted: BTreeSet<String> = terms(query, false).into_iter().take(QUERY_TERMS).collect();
        let population = visible.iter().filter(|visible| **visible).count() as f32;
        let mut totals = vec![(0.0_f32, 0_u8); visible.len()];
        let mut weights = vec![0.0_f32; visible.len()];
        for term in &wanted {
            let mut found = Vec::new();
            for (indexed, postings) in self.completions(term) {
                let closeness = if indexed == term { 1.0 } else { 0.4 };
                for posting in postings {
                    let document = (posting >> 2) as usize;
                    if visible[document] {
                        let weight = &mut weights[document];
                        found.extend((*weight == 0.0).then_some(document));
                        *weight = weight.max(closeness * WEIGHTS[(posting & 3) as usize]);
                    }
                }
            }
            let rarity = (1.0 + population / found.len().max(1) as f32).ln();
            for document in found {
                totals[document].0 += rarity * std::mem::take(&mut weights[document]);
                totals[document].1 += 1;
            }
        }
        let majority = (wanted.len() / 2 + 1) as u8;
        let needed = if totals.iter().any(|total| total.1 >= majority) {
            majority
        } else {
            1
        };
        let hits = totals
            .into_iter()
            .enumerate()
            .filter(|(_, total)| total.1 >= needed);
        hits.map(|(document, (sum, matched))| Ranked {
            document,
            score: (100.0 * sum * f32::from(matched)) as u32,
        })
        .collect()
    }

    fn completions<'a>(&'a self, term: &'a str) -> impl Iterator<Item = (&'a str, &'a Vec<u32>)> {
        let most = if term.chars().count() >= 3 {
            COMPLETIONS
        } else {
            0
        };
        let from = self
            .postings
            .range::<str, _>((Bound::Included(term), Bound::Unbounded));
        from.map(|(indexed, postings)| (&**indexed, postings))
            .take_while(move |(indexed, _)| {
                *indexed == term || (most > 0 && indexed.starts_with(term))
            })
            .take(most + 1)
    }
}

/// Han, kana, Hangul and Thai.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

/// Lower-case words in the singular, and pairs of unspaced characters. A lone character is a term
/// of its own, and with `singles` so is every other.
fn terms(text: &str, singles: bool) -> Vec<String> {
    let characters: Vec<char> = match text.is_ascii() {
        true => text.chars().map(|c| c.to_ascii_lowercase()).collect(),
        false => text.nfkc().flat_map(char::to_lowercase).collect(),
    };
    let class = |c: &char| (c.is_alphanumeric(), is_unspaced(*c));
    let mut terms = Vec::new();
    for run in characters.chunk_by(|a, b| class(a) == class(b)) {
        match class(&run[0]) {
            (false, _) => {}
            (true, false) => terms.push(singular(run)),
            (true, true) => {
                terms.extend(run.windows(2).map(String::from_iter));
                terms.extend(
                    run.iter()
                        .filter(|_| singles || run.len() == 1)
                        .map(char::to_string),
                );
            }
        }
    }
    terms
}

fn singular(word: &[char]) -> String {
    match word {
        [stem @ .., 'i', 'e', 's'] if stem.len() > 2 => stem.iter().chain(&['y']).collect(),
        [stem @ .., 's'] if stem.len() > 2 && !stem.ends_with(&['s']) => stem.iter().collect(),
        _ => word.iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn order(index: &Index, query: &str, visible: &[bool]) -> Vec<usize> {
        let mut hits = index.rank(query, visible);
        hits.sort_by_key(|hit| std::cmp::Reverse(hit.score));
        hits.into_iter().map(|hit| hit.document).collect()
    }

    #[test]
    fn a_name_outranks_a_tag_and_a_tag_a_description() {
        let mut index = Index::default();
        index.add("notes", &[], "Reads spreadsheets.");
        index.add("tables", &["spreadsheet".to_owned()], "Reads tables.");
        index.add("spreadsheet", &[], "Reads cells.");
        index.add("other", &[], "Reads mail.");
        for query in [
            "spreadsheet",
            "SPREAD",
            "ｓｐｒｅａｄｓｈｅｅｔｓ",
            "read spreadsheet",
        ] {
            assert_eq!(order(&index, query, &[true; 4]), [2, 1, 0], "{query}");
        }
        assert_eq!(
            order(&index, "spreadsheet", &[true, false, false, true]),
            [0]
        );
        assert!(order(&index, "%", &[true; 4]).is_empty());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_stretch_of_chinese_text_finds_it(text in "[\u{4e00}-\u{4e80}]{8}", start in 0..8_usize, length in 1..5_usize) {
            let mut index = Index::default();
            index.add("a", &[], &format!("PDF{text}。"));
            let query: String = text.chars().skip(start).take(length).collect();
            prop_assert_eq!(order(&index, &query, &[true]), [0]);
        }
    }
}

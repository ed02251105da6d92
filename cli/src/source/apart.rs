//! Keeps one source's failure from holding up the skills of the others.

use std::collections::BTreeMap;

use skillpkg_formats::Result;
use skillpkg_formats::project::Named;

use super::Sources;

/// Runs `work` on all the items at once. If a source fails that, it is run for each source, and then for each
/// skill of one that answers. A failure that is not one source's is returned at once.
pub fn each_on_its_own<'s, Item: Clone, T>(
    sources: &Sources,
    items: &[Item],
    skill: impl Fn(&Item) -> Named<'s>,
    work: impl Fn(&[Item]) -> Result<Vec<T>>,
) -> Result<Vec<Result<T>>> {
    let place = |at: usize| match skill(&items[at]) {
        (_, locked) if let Some(source) = locked.source() => source.address().to_string(),
        (id, _) => id.package().map_or(String::new(), |name| {
            sources.releases.registry_of(&name).key().to_owned()
        }),
    };
    let (mut outcomes, mut pending) = (BTreeMap::new(), vec![Vec::from_iter(0..items.len())]);
    while let Some(group) = pending.pop() {
        let error = match work(&Vec::from_iter(group.iter().map(|at| items[*at].clone()))) {
            Ok(done) => {
                outcomes.extend(group.into_iter().zip(done.into_iter().map(Ok)));
                continue;
            }
            Err(error) if error.is_of_one_source() => error,
            Err(error) => return Err(error),
        };
        let mut by_place: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        group
            .iter()
            .for_each(|at| by_place.entry(place(*at)).or_default().push(*at));
        if by_place.len() > 1 {
            pending.extend(by_place.into_values());
        } else if group.len() > 1 && !error.reason.is_of_a_whole_registry() {
            pending.extend(group.chunks(group.len().div_ceil(2)).map(Vec::from));
        } else {
            outcomes.extend(group.into_iter().map(|at| (at, Err(error.clone()))));
        }
    }
    Ok(outcomes.into_values().collect())
}

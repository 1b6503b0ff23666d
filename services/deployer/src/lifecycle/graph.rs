//! Runs work along a dependency graph, each item the moment that what it needs has succeeded.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// Runs an item for each list of `needs`, which holds the positions of the items that it needs. An item whose needs
/// have not all succeeded is never started, and its result is `None`.
pub async fn walk<F: Future<Output = anyhow::Result<()>>>(
    needs: Vec<Vec<usize>>,
    start: impl Fn(usize) -> F,
) -> Vec<Option<anyhow::Result<()>>> {
    let count = needs.len();
    let mut unmet = vec![0_usize; count];
    let mut dependents: Vec<Vec<usize>> = vec![Vec::new(); count];
    for (item, needed) in needs.into_iter().enumerate() {
        for other in needed.into_iter().filter(|&other| other != item) {
            unmet[item] += 1;
            dependents[other].push(item);
        }
    }
    let mut ready = Vec::from_iter((0..count).filter(|&item| unmet[item] == 0));
    let mut results: Vec<_> = (0..count).map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    loop {
        for item in std::mem::take(&mut ready) {
            let work = start(item);
            running.push(async move { (item, work.await) });
        }
        let Some((item, result)) = running.next().await else { return results };
        if result.is_ok() {
            for &dependent in &dependents[item] {
                unmet[dependent] -= 1;
                ready.extend((unmet[dependent] == 0).then_some(dependent));
            }
        }
        results[item] = Some(result);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn independent_items_overlap_and_a_failure_holds_back_only_its_dependents() {
        let both = &Barrier::new(2);
        let results = walk(vec![vec![], vec![], vec![0], vec![1]], |item| async move {
            if item < 2 {
                both.wait().await;
            }
            anyhow::ensure!(item != 0);
            Ok(())
        });
        let verdicts = Vec::from_iter(results.await.into_iter().map(|result| result.map(|result| result.is_ok())));
        assert_eq!(verdicts, [Some(false), Some(true), None, Some(true)]);
    }
}

//! Runs work along a dependency graph, each item the moment that what it needs has succeeded.

use futures::StreamExt;
use futures::stream::FuturesUnordered;

/// Runs items `0..count`. An item whose needs have not all succeeded is never started, and its result is `None`.
pub async fn walk<F: Future<Output = anyhow::Result<()>>>(
    count: usize,
    needs: impl Fn(usize, usize) -> bool,
    start: impl Fn(usize) -> F,
) -> Vec<Option<anyhow::Result<()>>> {
    let mut waiting: Vec<Option<Vec<usize>>> = (0..count)
        .map(|item| Some((0..count).filter(|&other| other != item && needs(item, other)).collect()))
        .collect();
    let mut results: Vec<_> = (0..count).map(|_| None).collect();
    let mut running = FuturesUnordered::new();
    loop {
        for (item, needed) in waiting.iter_mut().enumerate() {
            if needed.take_if(|needed| needed.is_empty()).is_some() {
                let work = start(item);
                running.push(async move { (item, work.await) });
            }
        }
        let Some((item, result)) = running.next().await else { return results };
        if result.is_ok() {
            waiting.iter_mut().flatten().for_each(|needed| needed.retain(|&other| other != item));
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
        let results = walk(
            4,
            |item, other| item == other + 2,
            |item| async move {
                if item < 2 {
                    both.wait().await;
                }
                anyhow::ensure!(item != 0);
                Ok(())
            },
        );
        let verdicts = Vec::from_iter(results.await.into_iter().map(|result| result.map(|result| result.is_ok())));
        assert_eq!(verdicts, [Some(false), Some(true), None, Some(true)]);
    }
}

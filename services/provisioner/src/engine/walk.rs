//! Runs the nodes of a graph, each the moment that all it needs have succeeded.

use std::collections::HashMap;
use std::hash::Hash;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::fault::Result;

/// Each node's result; a node whose needs did not all succeed has none. Needs outside `nodes` count as met.
///
/// An interruption ends the walk at once, as the operation will be taken up again from the start.
pub async fn walk<'a, N, F>(
    nodes: &[&'a N],
    needs: impl Fn(&'a N) -> Vec<&'a N>,
    run: impl Fn(&'a N) -> F,
) -> Result<Vec<Option<Result<()>>>>
where
    N: Eq + Hash,
    F: Future<Output = Result<()>>,
{
    let position: HashMap<&N, usize> = nodes.iter().zip(0..).map(|(node, index)| (*node, index)).collect();
    let mut waiting = vec![0; nodes.len()];
    let mut dependants = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for needed in needs(node).into_iter().filter_map(|needed| position.get(needed)) {
            waiting[index] += 1;
            dependants[*needed].push(index);
        }
    }
    let start = |index: usize| futures::FutureExt::map(run(nodes[index]), move |result| (index, result));
    let mut running: FuturesUnordered<_> = (0..nodes.len()).filter(|index| waiting[*index] == 0).map(start).collect();
    let mut results = vec![None; nodes.len()];
    while let Some((index, result)) = running.next().await {
        match &result {
            Err(fault) if fault.interrupted => return Err(fault.clone()),
            Err(_) => {}
            Ok(()) => {
                for dependant in &dependants[index] {
                    waiting[*dependant] -= 1;
                    if waiting[*dependant] == 0 {
                        running.push(start(*dependant));
                    }
                }
            }
        }
        results[index] = Some(result);
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fault::Fault;

    #[tokio::test]
    async fn a_failure_skips_its_dependants_and_nothing_else() {
        let nodes = [&"bad", &"child", &"grandchild", &"other"];
        let needs = |node: &&str| match *node {
            "child" => vec![&"bad", &"other"],
            "grandchild" => vec![&"child"],
            _ => vec![&"outside"],
        };
        let run = |node: &&str| std::future::ready(if *node == "bad" { Err(Fault::refused("no")) } else { Ok(()) });
        let results = walk(&nodes, needs, run).await.unwrap();
        let outcomes: Vec<_> = results.iter().map(|result| result.as_ref().map(Result::is_ok)).collect();
        assert_eq!(outcomes, [Some(false), None, None, Some(true)]);
    }
}

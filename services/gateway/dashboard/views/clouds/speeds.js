/** @file Setting flavors' speeds from the benchmarks that have run on a cloud. */

import { list, post, withQuery } from "../../lib/api.js";
import { naturally, number } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { FormButton } from "../../ui/dialog.js";
import { table } from "../../ui/page.js";

/** The latest result of sysbench's CPU test on each flavor, over that of the slowest. @param {string} cloud */
async function measuredSpeeds(cloud) {
  /** @type {Api<"Benchmark">[]} */
  const newestFirst = await list("benchmarks", {});
  const runs = newestFirst.filter(
    (run) => run.cloudId === cloud && run.flavor && run.test === "cpu" && run.eventsPerSecond > 0,
  );
  const latest = new Map(runs.toReversed().map(({ flavor, eventsPerSecond }) => [flavor ?? "", eventsPerSecond]));
  const slowest = Math.min(...latest.values());
  return [...latest]
    .map(([flavor, result]) => ({ flavor, speed: result / slowest }))
    .sort((a, b) => naturally(a.flavor, b.flavor));
}

/** @param {{stored: Api<"PriceList">, onDone: () => void}} props */
export function SpeedsButton({ stored: { cloudId, prices, updatedAt }, onDone }) {
  const speeds = useLoad(() => measuredSpeeds(cloudId), [cloudId]).data ?? [];
  const save = async () => {
    const flavors = { ...prices.flavors };
    for (const { flavor, speed } of speeds) flavors[flavor] = { ...flavors[flavor], speed };
    await post(withQuery("price-lists", { unchangedSince: updatedAt }), {
      cloud: cloudId,
      prices: { ...prices, flavors },
    });
    onDone();
  };
  return (
    speeds.length > 0 &&
    html`<${FormButton} label="Use measured speeds" title="Use measured speeds?" submit="Save" onSubmit=${save}>
      <p>These come from the latest CPU benchmark of each flavor, with the slowest as 1. The other flavors keep their speed.</p>
      ${table(speeds, { Flavor: ({ flavor }) => html`<b>${flavor}</b>`, ">Speed": ({ speed }) => number(speed) })}
    <//>`
  );
}

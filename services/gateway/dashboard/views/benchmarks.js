/** @file The sysbench reports that deployments have printed. */

import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayAct } from "../lib/session.js";
import { DeleteButton } from "../ui/dialog.js";
import { Time } from "../ui/status.js";
import { collection, usePages } from "./collection.js";

export function Benchmarks() {
  const loaded = usePages("benchmarks");
  const page = {
    title: "Benchmarks",
    about: "How fast machines have been. Compare events a second between runs of the same test.",
    icon: "activity",
    none: "No benchmarks yet",
    help: "A sysbench report in the output of a playbook or a script appears here, and outlives its machine.",
    actions: loaded.buttons,
  };
  /** @type {Record<string, (benchmark: Api<"Benchmark">) => Children>} */
  const columns = {
    Machine: ({ machine, deploymentId }) =>
      deploymentId
        ? html`<a class="name" href="#/deployments/${deploymentId}">${machine}</a>`
        : html`<b>${machine}</b>`,
    Flavor: ({ flavor }) => flavor ?? "–",
    Test: ({ test }) => test,
    ">Threads": ({ numberOfThreads }) => numberOfThreads,
    ">Events a second": ({ eventsPerSecond }) => number(eventsPerSecond),
    ">Run": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, owner, machine }) =>
      mayAct(owner) &&
      html`<${DeleteButton} path="benchmarks/${id}" name="this benchmark of ${machine}" onDone=${loaded.reload} />`,
  };
  return collection(loaded, page, columns);
}

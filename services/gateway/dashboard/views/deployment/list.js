/** @file A provision's deployments, and its cluster if it has one. */

import { capital, elapsed } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Card, table } from "../../ui/page.js";
import { Badge, Empty, Time } from "../../ui/status.js";
import { Cluster } from "./cluster.js";

/** @param {import("../provision/provision.js").Props} props */
export const Deployments = ({ provision, deployments }) => html`
  <${Card} title="Deployments">
    ${
      deployments.length
        ? table(deployments, {
            Name: ({ id, name }) => html`<a class="name" href="#/deployments/${id}">${name}</a>`,
            Kind: ({ kind }) => capital(kind),
            State: ({ state }) => html`<${Badge} status=${state} />`,
            "New machines": ({ standing }) => (standing ? "Get it too" : "–"),
            ">Took": ({ createdAt, finishedAt }) => elapsed(createdAt, finishedAt),
            ">Started": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
          })
        : html`<${Empty} icon="terminal" title="Nothing deployed yet">Deploy runs a playbook or a script, or forms a Swarm or Kubernetes cluster.<//>`
    }
  <//>
  <${Cluster} provision=${provision} deployments=${deployments} />`;

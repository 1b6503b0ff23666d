/** @file Starts the dashboard, and picks the view for an address. */

import { messageOf } from "./lib/format.js";
import { html, render, useErrorBoundary } from "./lib/html.js";
import { IDLE, useLoad } from "./lib/load.js";
import { returnFromProvider } from "./lib/provider.js";
import { useRoute } from "./lib/route.js";
import { loadAccount } from "./lib/session.js";
import { refuse, state, useSharedState } from "./lib/state.js";
import { Empty, NotFound, whenLoaded } from "./ui/status.js";
import { Account } from "./views/accounts/account.js";
import { Device } from "./views/accounts/device.js";
import { Invitation } from "./views/accounts/invitations.js";
import { SecretReads } from "./views/accounts/secret-reads.js";
import { SignIn, SignInAgain } from "./views/accounts/sign-in.js";
import { Teams } from "./views/accounts/teams.js";
import { Tokens } from "./views/accounts/tokens.js";
import { Users } from "./views/accounts/users.js";
import { Benchmarks } from "./views/benchmarks.js";
import { Cloud } from "./views/clouds/cloud.js";
import { Clouds, NewCloud } from "./views/clouds/list.js";
import { Deployment } from "./views/deployment/deployment.js";
import { AllDeployments } from "./views/deployment/list.js";
import { ImportStack } from "./views/import.js";
import { KeyPairs } from "./views/key-pairs.js";
import { Playbooks, Scripts } from "./views/library.js";
import { Catalog } from "./views/offerings/catalog.js";
import { Launch, Launches } from "./views/offerings/launches.js";
import { Offering } from "./views/offerings/offering.js";
import { Publish } from "./views/offerings/publish.js";
import { Operation, Operations } from "./views/operations.js";
import { Overview } from "./views/overview.js";
import { Plans } from "./views/plan/list.js";
import { NewPlan } from "./views/plan/new.js";
import { Review } from "./views/plan/review.js";
import { Provision } from "./views/provision/provision.js";
import { Retained } from "./views/retained.js";
import { Shell } from "./views/shell.js";
import { Templates } from "./views/templates/list.js";
import { NewTemplate, Template } from "./views/templates/template.js";
import { Usage } from "./views/usage.js";
import { Webhooks } from "./views/webhooks.js";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** The views by their paths. Each is given `id`, `tab` and `query`. */
const VIEWS = new Map(
  Object.entries({
    "": Overview,
    account: Account,
    benchmarks: Benchmarks,
    catalog: Catalog,
    clouds: Clouds,
    "clouds/new": NewCloud,
    "clouds/:id": Cloud,
    deployments: AllDeployments,
    "deployments/:id": Deployment,
    device: Device,
    "imports/new": ImportStack,
    "invitation/:id": Invitation,
    "key-pairs": KeyPairs,
    launches: Launches,
    "launches/:id": Launch,
    "offerings/new": Publish,
    "offerings/:id": Offering,
    operations: Operations,
    "operations/:id": Operation,
    plans: Plans,
    "plans/new": NewPlan,
    "plans/:id": Review,
    playbooks: Playbooks,
    "provisions/:id": Provision,
    retained: Retained,
    scripts: Scripts,
    teams: Teams,
    templates: Templates,
    "templates/new": NewTemplate,
    "templates/:id": Template,
    tokens: Tokens,
    "secret-reads": SecretReads,
    usage: Usage,
    users: Users,
    webhooks: Webhooks,
  }),
);

/** @param {{route: import("./lib/route.js").Route}} props */
function View({ route: { parts, query } }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return html`<${Empty} icon="warning" title="This view could not be drawn">${messageOf(error)}<//>`;
  const [section = "", id, tab] = parts;
  const view = id ? (VIEWS.get(`${section}/${id}`) ?? VIEWS.get(`${section}/:id`)) : VIEWS.get(section);
  // An address that was cut short names nothing, and the server would only call it malformed.
  const isWhole = !id || id === "new" || section === "invitation" || UUID.test(id);
  return view && isWhole
    ? html`<${view} id=${id} tab=${tab} query=${query} />`
    : html`<${NotFound}>There is no such page.<//>`;
}

/** @param {{failure: unknown}} props Why the provider's sign-in, from which the browser has just come back, failed. */
function App({ failure }) {
  useSharedState();
  const route = useRoute();
  // Reading it again and again notices a change of role or team, and that the server is back.
  const account = useLoad(
    async () => (state.token ? loadAccount() : undefined),
    [state.token, state.doubts, state.offline],
    () => IDLE,
  );
  const [section = "", id] = route.parts;
  if (!state.token || (state.expired && !state.user))
    return html`<${SignIn} invitation=${section === "invitation" ? id : undefined} failure=${failure} />`;
  if (!state.user) return html`<main class="alone">${whenLoaded(account, () => null)}</main>`;
  // A view starts afresh for another object, a list also for another workspace, and a form each time that it is opened.
  const place = `${section}/${id === "new" ? route.entry : (id ?? state.workspace)}?${route.query}`;
  return html`
    <${Shell} section=${section} place=${place}><${View} key=${place} route=${route} /><//>
    ${state.expired && html`<${SignInAgain} />`}`;
}

const failure = await returnFromProvider();
if (failure && state.token) refuse(failure);
render(html`<${App} failure=${failure} />`, /** @type {HTMLElement} */ (document.getElementById("app")));

/** @file Signing in, at the start and when a session has ended. */

import { get } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { goToProvider } from "../../lib/provider.js";
import { signIn, signOut } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { Dialog } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Refusal } from "../../ui/refusal.js";
import { homeOf, useInvitation } from "./invitations.js";

/** @param {{username?: string}} props */
const Credentials = ({ username }) => html`
  <${Form} submit="Sign in" onSubmit=${(values) => signIn(values.username, values.password)}>
    <${Field} label="Username" name="username" autocomplete="username" required autofocus=${!username} initial=${username} readonly=${Boolean(username)} />
    <${Field} label="Password" name="password" type="password" autocomplete="current-password" required />
  <//>`;

/** The name of the identity provider, if there is one. @returns {string | undefined} */
const useProvider = () => useLoad(() => get("sign-in-options"), []).data?.provider;

/** @param {{invitation?: string, failure: unknown}} props `failure` is why the provider's sign-in has just failed. */
export function SignIn({ invitation, failure }) {
  const provider = useProvider();
  const { data: place, error } = useInvitation(invitation);
  const about = place
    ? `You are invited to the team ${place.team}, as ${place.role}.`
    : "Plan, provision and deploy on OpenStack.";
  const leave = () => (place ? goToProvider(invitation, `#/${homeOf(place)}`) : goToProvider());
  const refusal = error ?? failure;
  return html`<main class="alone">
    <div class="card sign-in">
      <img src="assets/icon.svg" alt="" width="44" height="44" />
      <div><h1>Sign in to Runnel</h1><p class="muted">${about}</p></div>
      ${refusal ? html`<${Refusal} error=${refusal} />` : null}
      ${
        provider &&
        (!invitation || place || error) &&
        html`<div class="stack">
          <${Form} submit="Continue with ${provider}" onSubmit=${leave} />
          <p class="muted">Or with a password for this server:</p>
        </div>`
      }
      <${Credentials} key="password" />
    </div>
    ${!provider && html`<p class="muted">The first start of the server shows the password of <code>admin</code>, or says where it is.</p>`}
  </main>`;
}

export function SignInAgain() {
  const provider = useProvider();
  return html`<${Dialog} title="Your session has ended" onClose=${signOut}>
    <p class="muted">Sign in again to carry on where you were. Closing this signs you out.</p>
    ${
      state.user?.issuer
        ? html`<${Form} submit="Continue with ${provider ?? "your identity provider"}" onSubmit=${() => goToProvider()} />`
        : html`<${Credentials} username=${state.user?.username} />`
    }
  <//>`;
}

/** @file Signing in, at the start and when a session has ended. */

import { html } from "../../lib/html.js";
import { signIn, signOut } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { Dialog } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";

/** @param {{username?: string}} props */
const Credentials = ({ username }) => html`
  <${Form} submit="Sign in" onSubmit=${(values) => signIn(values.username, values.password)}>
    <${Field} label="Username" name="username" autocomplete="username" required autofocus=${!username} initial=${username} readonly=${Boolean(username)} />
    <${Field} label="Password" name="password" type="password" autocomplete="current-password" required />
  <//>`;

export const SignIn = () => html`<main class="alone">
  <div class="card sign-in">
    <img src="assets/icon.svg" alt="" width="44" height="44" />
    <div><h1>Sign in to Runnel</h1><p class="muted">Plan, provision and deploy on OpenStack.</p></div>
    <${Credentials} />
  </div>
  <p class="muted">The first start of the server shows the password of <code>admin</code>.</p>
</main>`;

export const SignInAgain = () => html`<${Dialog} title="Your session has ended" onClose=${signOut}>
  <p class="muted">Sign in again to carry on where you were. Closing this signs you out.</p>
  <${Credentials} username=${state.user?.username} />
<//>`;

/** @file The user's own account. */

import { send } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { isAdmin, signIn } from "../../lib/session.js";
import { notify, state } from "../../lib/state.js";
import { Field, FieldError } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Card, Copyable, Heading } from "../../ui/page.js";

export function Account() {
  const issuer = state.user?.issuer;
  const username = state.user?.username ?? "";
  /** @param {Values} values */
  const change = async ({ currentPassword, newPassword, again }) => {
    if (newPassword !== again) throw new FieldError("again", "the two new passwords differ");
    await send("PUT", "me/password", { currentPassword, newPassword });
    // The change has ended this session too.
    await signIn(username, newPassword);
    notify("Your password is changed");
  };
  const address = new URL(".", location.href).href.replace(/\/$/, "");
  return html`
    <${Heading} title=${username} about=${isAdmin() ? "An admin of this server" : "Your account"} />
    <${Card} title="The command line" note="It does all that this dashboard does.">
      <div class="padded"><${Copyable} text="runnel login ${address} ${issuer ? "--browser" : `--username ${username}`}" /></div>
    <//>
    <${Card} title="Password">
      ${
        issuer
          ? html`<p class="padded">You sign in through <code>${issuer}</code>, so Runnel has no password of yours.</p>`
          : html`
      <${Form} key=${state.token} submit="Change password" onSubmit=${change}>
        <div class="fields">
          <${Field} label="Current password" name="currentPassword" type="password" autocomplete="current-password" required />
          <${Field} label="New password" name="newPassword" minlength="8" type="password" autocomplete="new-password" required />
          <${Field} label="New password again" name="again" type="password" autocomplete="new-password" required />
        </div>
      <//>`
      }
    <//>`;
}

/** @file Signing in through the identity provider: the way there, and the way back. */

import { send } from "./api.js";
import { keepToken } from "./session.js";

/** What this tab keeps while it is away: the secret that finishes the sign-in, and the view to return to. */
const PENDING = "runnel.sign-in";

/** @param {string} [invitation] @param {string} [back] The view to return to. */
export async function goToProvider(invitation, back = location.hash) {
  /** @type {Api<"StartedSignIn">} */
  const { url, secret } = await send("POST", "sign-ins", { invitation });
  if (!/^https?:/.test(url)) throw new Error("the identity provider's address is not a web page");
  sessionStorage.setItem(PENDING, JSON.stringify({ secret, back, from: location.hash }));
  location.assign(url);
}

/** Finishes a sign-in if the provider has sent the browser here. Returns why it failed, if it did. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state") && !answer.has("error")) return null;
  const { secret, back = "", from = "" } = JSON.parse(sessionStorage.getItem(PENDING) ?? "{}");
  sessionStorage.removeItem(PENDING);
  /** The code leaves the address, and so the history. @param {string} view */
  const show = (view) => history.replaceState(null, "", location.pathname + view);
  show(from);
  try {
    if (!secret)
      throw new Error("this sign-in has been used, or began in another tab or at another address; sign in again");
    // The provider's description is left out, since anyone can write one into a link.
    if (answer.has("error"))
      throw new Error(
        `the identity provider did not sign you in (${answer.get("error")?.match(/^\w{1,40}$/) ?? "error"})`,
      );
    const [state, code, issuer] = ["state", "code", "iss"].map((name) => answer.get(name));
    const { token } = await send("POST", "sign-in-completions", { secret, state, code: code ?? "", issuer });
    keepToken(token);
    show(back);
    return null;
  } catch (error) {
    return error;
  }
}

/**
 * @file A real OpenID Connect provider, with a new signing key at each start. Its arguments are its URL and Runnel's.
 * Its login page also asks which fault to put into the answer.
 */

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import Provider, { interactionPolicy } from "oidc-provider";

const [issuer, runnel] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const policy = interactionPolicy.base();
policy.get("login").checks.add(new interactionPolicy.Check("always", "", (ctx) => !ctx.oidc.result?.login));
let fault = "";
let lastCode = "";

const provider = new Provider(issuer, {
  jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
  clients: [{ client_id: "runnel", client_secret: "a secret/with:signs", redirect_uris: [`${runnel}/`] }],
  cookies: { keys: [randomUUID()] },
  clockTolerance: 0,
  ttl: { AuthorizationCode: () => (fault === "expired" ? 1 : 600) },
  pkce: { required: () => true },
  claims: { profile: ["preferred_username", "groups"], email: ["email"] },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, preferred_username: name, groups: ["students"] }),
  }),
  // Its own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (ctx, error) => {
    ctx.body = error;
  },
  interactions: { policy },
});

const FORM = `<!doctype html><title>University</title><link rel="icon" href="data:,"><form method="post">
  <label for="name">Campus name</label><input id="name" name="name">
  <label for="fault">Fault</label><input id="fault" name="fault"><button>Enter</button></form>`;

/** The same token with one claim changed, and signed anew. @param {string} token @param {string} claim */
function altered(token, claim) {
  const [header, payload] = token.split(".");
  const claims = { ...JSON.parse(Buffer.from(payload, "base64url")), [claim]: "http://127.0.0.1:1" };
  const signed = `${header}.${Buffer.from(JSON.stringify(claims)).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

async function logIn(ctx) {
  const form = new URLSearchParams(await text(ctx.req));
  const accountId = form.get("name");
  fault = form.get("fault");
  const grant = new provider.Grant({ accountId, clientId: "runnel" });
  grant.addOIDCScope("openid profile email");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  ctx.redirect(
    await provider.interactionResult(ctx.req, ctx.res, fault === "denied" ? { error: "access_denied" } : result),
  );
}

provider.use(async (ctx, next) => {
  if (ctx.path.startsWith("/interaction/")) {
    if (ctx.method === "POST") return logIn(ctx);
    ctx.body = FORM;
    return;
  }
  await next();
  if (ctx.body?.id_token && ["iss", "aud", "nonce"].includes(fault))
    ctx.body.id_token = altered(ctx.body.id_token, fault);
  if (!ctx.response.get("location")?.startsWith(runnel)) return;
  const back = new URL(ctx.response.get("location"));
  if (fault === "state") back.searchParams.set("state", "other");
  if (fault === "replayed") back.searchParams.set("code", lastCode);
  if (fault === "expired") await setTimeout(2100);
  if (!fault) lastCode = back.searchParams.get("code");
  ctx.set("location", back.href);
});

const { hostname, port } = new URL(issuer);
provider.listen(Number(port), hostname);

/** @file An OpenID Connect provider for the lab. Its arguments are its URL and its signing key's file. */

import { createPrivateKey } from "node:crypto";
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [issuer, keyFile] = process.argv.slice(2);
const key = { ...createPrivateKey(readFileSync(keyFile)).export({ format: "jwk" }), kid: "lab" };
const client = { redirect_uris: [], response_types: [] };
const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  clients: [
    { ...client, client_id: "robot", client_secret: "lab-password", grant_types: ["client_credentials"] },
    {
      ...client,
      client_id: "terminal",
      token_endpoint_auth_method: "none",
      grant_types: ["urn:ietf:params:oauth:grant-type:device_code"],
    },
  ],
  features: {
    clientCredentials: { enabled: true },
    deviceFlow: { enabled: true },
    // Access tokens are JWTs, so that Apache can check them with the public key alone.
    resourceIndicators: {
      defaultResource: () => "urn:lab:keystone",
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({ scope: "openid profile", accessTokenFormat: "jwt" }),
    },
  },
});
const { hostname, port } = new URL(issuer);
provider.listen(Number(port), hostname);

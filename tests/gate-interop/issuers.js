// Two real authorization servers: a company's, which knows the gate, and a provider's own.

import { generateKeyPairSync } from "node:crypto";

import Provider from "oidc-provider";

import { serve } from "./sandbox.js";

/** @import { Configuration } from "oidc-provider" */

export const PAGES_CLIENT = { client_id: "gate-pages", client_secret: "the pages' secret+/%" };

/** @type {Record<string, string[]>} */
const GROUPS = { author: ["staff"], lead: ["staff", "leads"], colleague: ["staff"], guest: [] };

/**
 * @param {string} name Keeps its cookies apart from the other issuer's, which has the same host.
 * @param {string} scope What an access token can have.
 * @param {"jwt" | "opaque"} accessTokenFormat
 * @param {Configuration} further
 */
async function issuer(name, scope, accessTokenFormat, further) {
  const origin = await serve((request, response) => provider.callback()(request, response));
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const [session, interaction, resume] = ["s", "i", "r"].map((kind) => `${name}-${kind}`);
  /** @type {Provider} */
  const provider = new Provider(origin, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [name], names: { session, interaction, resume } },
    scopes: ["openid", "offline_access", ...scope.split(" ")],
    ttl: {
      AccessToken: 600,
      Grant: 600,
      IdToken: 600,
      Interaction: 600,
      RefreshToken: 600,
      Session: 600,
    },
    issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
    features: {
      registration: { enabled: true },
      revocation: {
        enabled: true,
        allowedPolicy: (_, client, token) => token.clientId === client.clientId,
      },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ scope, audience, accessTokenFormat }),
      },
    },
    ...further,
  });
  return provider;
}

/** It names a user's groups in access tokens and at `userinfo`, and not in ID tokens. @param {string} gate */
export function companyIssuer(gate) {
  return issuer("company", "gate:use", "jwt", {
    clients: [{ ...PAGES_CLIENT, redirect_uris: [`${gate}/sign-in/callback`] }],
    claims: { openid: ["sub"], groups: ["groups"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: GROUPS[sub] }) }),
    extraTokenClaims: (_, token) => ({ groups: "accountId" in token && GROUPS[token.accountId] }),
  });
}

export function providersIssuer() {
  return issuer("notes", "notes:read notes:write notes:admin", "opaque", {
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  });
}

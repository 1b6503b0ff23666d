// `make lint` writes the API's types from openapi/runnel.json, so a renamed field fails the type check.
import type { components } from "../../../node_modules/.runnel/api.js";

declare global {
  /** One of the API's schemas. */
  type Api<Name extends keyof components["schemas"]> = components["schemas"][Name];
  type Children = import("preact").ComponentChildren;
  /** A form's values, by the names of its fields. */
  type Values = Record<string, string>;
}

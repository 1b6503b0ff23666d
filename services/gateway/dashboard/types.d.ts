// `make lint` writes the API's types from openapi/runnel.json, so a renamed field fails the type check.
import type { components } from "../../../node_modules/.runnel/api.js";

declare global {
  /** One of the API's schemas. */
  type Api<Name extends keyof components["schemas"]> = components["schemas"][Name];
  /** The document calls optional what an older stored plan may lack; a reply always has it. */
  type Plan = Api<"PlanResponse"> & Required<Pick<Api<"PlanResponse">, "cost" | "cloud" | "dialect">>;
  type Children = import("preact").ComponentChildren;
  /** A form's values, by the names of its fields. */
  type Values = Record<string, string>;
}

/** @file What has been typed into a form, kept with the browser's history entry so that Back and a reload find it. */

import { useMemo } from "./html.js";
import { historyEntry } from "./route.js";

/** Secrets are never put in the browser's storage, so they outlast Back but not a reload. @type {Map<string, Values>} */
const secrets = new Map();

export class Draft {
  /** @param {string} form Tells the forms of one page apart. */
  constructor(form) {
    this.key = `runnel.draft ${historyEntry()} ${form}`;
  }

  /** @returns {Values} */
  get stored() {
    return JSON.parse(sessionStorage.getItem(this.key) ?? "{}");
  }

  /** @param {string} field @returns {string | undefined} */
  get(field) {
    return secrets.get(this.key)?.[field] ?? this.stored[field];
  }

  /** @param {string} field @param {string} value */
  set(field, value) {
    sessionStorage.setItem(this.key, JSON.stringify({ ...this.stored, [field]: value }));
  }

  /** @param {string} field @param {string} value */
  setSecret(field, value) {
    secrets.set(this.key, { ...secrets.get(this.key), [field]: value });
  }

  clear() {
    sessionStorage.removeItem(this.key);
    secrets.delete(this.key);
  }
}

/** @param {string} form */
export const useDraft = (form) => useMemo(() => new Draft(form), [form]);

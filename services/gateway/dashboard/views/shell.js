/** @file What surrounds every view: the navigation, the workspace, and messages. */

import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { go } from "../lib/route.js";
import { enter, isAdmin, signOut } from "../lib/session.js";
import { EVERYONE, state } from "../lib/state.js";
import { Icon } from "../ui/icon.js";
import { Refusal } from "../ui/refusal.js";
import { Banner } from "../ui/status.js";

/** Each link is a path, a label and an icon. */
const LINKS = {
  Build: [
    ["", "Overview", "overview"],
    ["templates", "Templates", "file"],
    ["clouds", "Clouds", "cloud"],
  ],
  Launch: [
    ["catalog", "Catalog", "globe"],
    ["launches", "Launches", "server"],
  ],
  History: [
    ["operations", "Operations", "activity"],
    ["plans", "Plans", "network"],
    ["deployments", "All deployments", "box"],
    ["benchmarks", "Benchmarks", "activity"],
    ["retained", "Retained", "disk"],
    ["usage", "Usage", "list"],
  ],
  Library: [
    ["key-pairs", "Key pairs", "key"],
    ["scripts", "Scripts", "terminal"],
    ["playbooks", "Playbooks", "list"],
  ],
  Access: [
    ["tokens", "API tokens", "lock"],
    ["webhooks", "Webhooks", "router"],
    ["secret-reads", "Secret reads", "key"],
    ["teams", "Teams", "team"],
    ["users", "Users", "user"],
  ],
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("runnel.theme") ?? "";

/** Switching back to the system's theme also goes back to following it. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = other === system ? "" : other;
  localStorage.setItem("runnel.theme", root.dataset.theme);
}

function Workspaces() {
  const choices = [["", "Personal"], ...state.teams.map(({ id, name }) => [id, `Team ${name}`])];
  if (isAdmin()) choices.push([EVERYONE, "Everyone (read only)"]);
  /** @param {{target: HTMLSelectElement}} event */
  const change = ({ target }) => {
    enter(target.value);
    go("");
  };
  return (
    choices.length > 1 &&
    html`<select aria-label="Workspace" value=${state.workspace} onChange=${change}>
      ${choices.map(([value, label]) => html`<option value=${value}>${label}</option>`)}
    </select>`
  );
}

/** @param {{section: string, place: string, children: Children}} props */
export function Shell({ section, place, children }) {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  const toContent = () => main.current?.focus({ preventScroll: true });
  useLayoutEffect(() => {
    setMenuOpen(false);
    scrollTo(0, 0);
    if (!document.activeElement?.matches(".sidebar select")) toContent();
  }, [place]);
  const current = { provisions: "", offerings: "catalog" }[section] ?? section;
  /** @param {string[]} link */
  const link = ([path, label, icon]) =>
    (path !== "users" || isAdmin()) &&
    html`<a href="#/${path}" aria-current=${path === current ? "page" : undefined}><${Icon} name=${icon} />${label}</a>`;
  return html`<div class="shell">
    <button type="button" class="skip" onClick=${toContent}>Skip to the content</button>
    <aside class="sidebar ${isMenuOpen ? "open" : ""}">
      <div class="brand">
        <a href="#/"><img src="assets/icon.svg" alt="" width="26" height="26" />Runnel</a>
        <button type="button" class="quiet menu" aria-label="Menu" aria-expanded=${isMenuOpen} onClick=${() => setMenuOpen(!isMenuOpen)}><${Icon} name="menu" /></button>
      </div>
      <${Workspaces} />
      <nav aria-label="Main">
        ${Object.entries(LINKS).map(([title, links]) => html`<p>${title}</p>${links.map(link)}`)}
        <a href="docs/" target="_blank" rel="noopener"><${Icon} name="code" />API reference</a>
      </nav>
      <footer>
        <a href="#/account" title="Your account"><span class="avatar" aria-hidden="true">${state.user?.username[0]}</span><span>${state.user?.username}</span></a>
        <button type="button" class="quiet" aria-label="Switch theme" title="Switch theme" onClick=${switchTheme}><${Icon} name="theme" /></button>
        <button type="button" class="quiet" aria-label="Sign out" title="Sign out" onClick=${signOut}><${Icon} name="leave" /></button>
      </footer>
    </aside>
    <main ref=${main} tabindex="-1">${children}</main>
    <div class="notices" aria-live="polite">
      ${state.offline && html`<${Banner} tone="warn" title="Reconnecting">Runnel does not answer. This page catches up when it is back.<//>`}
      ${state.notice?.text && html`<${Banner} tone=${state.notice.tone}>${state.notice.text}<//>`}
      ${state.notice?.error ? html`<${Refusal} error=${state.notice.error} />` : null}
    </div>
  </div>`;
}

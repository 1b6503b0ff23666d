/** @file Line icons on a grid of 24. */

import { html } from "../lib/html.js";

/** @type {Record<string, string>} */
const PATHS = {
  overview: "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
  cloud: "M7 18a4.5 4.5 0 0 1-.6-8.96 6 6 0 0 1 11.5 1.03A4 4 0 0 1 17.5 18z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  key: "M4 16a4 4 0 1 0 8 0 4 4 0 0 0-8 0M11 13l9-9M16 8l3 3",
  terminal: "M3 5h18v14H3zM7 10l3 2-3 2M13 15h4",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  user: "M8 8a4 4 0 1 0 8 0 4 4 0 0 0-8 0M5 20c1-6 13-6 14 0",
  team: "M6 9a3 3 0 1 0 6 0 3 3 0 0 0-6 0M3 19c1-5 11-5 12 0M15 6a3 3 0 0 1 0 6M18 15.5c1.5.5 2.7 1.7 3 3.5",
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  server: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  network: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  router: "M4 8h15M16 5l3 3-3 3M20 16H5M8 13l-3 3 3 3",
  port: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  globe: "M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  shield: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6z",
  disk: "M5 6c0-4 14-4 14 0v12c0 4-14 4-14 0zM5 6c0 4 14 4 14 0M5 12c0 4 14 4 14 0",
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  info: "M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0M12 11v5M12 8h.01",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  upload: "M12 16V4M7 9l5-5 5 5M4 20h16",
  download: "M12 4v12M7 11l5 5 5-5M4 20h16",
  theme: "M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  menu: "M4 7h16M4 12h16M4 17h16",
};

/** @param {{name: string}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;

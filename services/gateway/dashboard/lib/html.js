/** @file Preact with tagged templates. A value in a template becomes text or a property, never markup. */

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export {
  useContext,
  useEffect,
  useErrorBoundary,
  useId,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "../vendor/hooks.js";
export { createContext, render } from "../vendor/preact.js";
export const html = htm.bind(h);

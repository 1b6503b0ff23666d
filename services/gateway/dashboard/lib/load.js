/** @file Reading from the server: once, or again and again while something is going on. */

import { ApiError, get, isPassing, list } from "./api.js";
import { useEffect, useMemo, useState } from "./html.js";
import { state } from "./state.js";

/** Milliseconds between reads, while work is going on and while it is not. */
export const BUSY = 1000;
export const IDLE = 8000;
const RETRY = 1500;

/** @template T @typedef {{data?: T, error?: unknown, reload: () => void}} Loaded */

/**
 * Loads, and again whenever `keys` or the user's rights change. While the server is away it keeps what it has and goes
 * on trying.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} keys
 * @param {(data: T) => number | false} [pace] How soon to load again.
 * @returns {Loaded<T>}
 */
export function useLoad(load, keys, pace) {
  const key = JSON.stringify(keys);
  const [result, setResult] = useState(/** @type {{key?: string, data?: T, error?: unknown}} */ ({}));
  const [round, setRound] = useState(0);
  useEffect(() => {
    let isWanted = true;
    let timer = 0;
    /** @param {number} delay */
    const later = (delay) => {
      timer = setTimeout(() => (document.hidden ? later(RETRY) : run()), delay);
    };
    const run = async () => {
      try {
        const data = await load();
        if (!isWanted) return;
        setResult({ key, data });
        const delay = pace?.(data);
        if (delay) later(delay);
      } catch (error) {
        if (!isWanted) return;
        const goesOn = isPassing(error) || (pace && error instanceof ApiError && error.status >= 500);
        setResult((last) => ({ key, error, data: goesOn && last.key === key ? last.data : undefined }));
        if (goesOn) later(RETRY);
      }
    };
    run();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, round, state.access]);
  return { ...(result.key === key ? result : {}), reload: () => setRound((last) => last + 1) };
}

/** @typedef {{operation: Api<"Operation">, events: Api<"Event">[]}} Progress */

/**
 * An operation with its events, followed to its end. It polls: a browser has six connections to a host for all its
 * tabs, and a stream would hold one.
 * @param {string | null | undefined} id
 * @returns {Loaded<Progress | null>}
 */
export function useProgress(id) {
  const seen = useMemo(() => ({ events: /** @type {Api<"Event">[]} */ ([]) }), [id]);
  const load = async () => {
    if (!id) return null;
    // Read before the events: once it has finished, all of them are there.
    const operation = await get(`operations/${id}`);
    const known = seen.events;
    const fresh = await list(`operations/${id}/events`, { cursor: String(known.at(-1)?.id ?? 0) });
    if (fresh.length) seen.events = [...known, ...fresh];
    return { operation, events: seen.events };
  };
  return useLoad(load, [id], (progress) => progress !== null && !progress.operation.finishedAt && BUSY);
}

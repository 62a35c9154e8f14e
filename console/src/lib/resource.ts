// The one way that the console fetches. <Loaded> shows the result.

import { useEffect, useState } from "preact/hooks";
import { createSignal } from "./signal";

export interface Resource<T> {
  data?: T;
  error?: Error;
}

const changes = createSignal(0);

/** Has everything on the page fetched again. */
export const refreshAll = () => changes.set(changes.get() + 1);

/**
 * Calls `load(key)` whenever the key changes, and again after the milliseconds that `pause` gives,
 * unless that is 0. Old data outlasts a failed refresh.
 */
export function useResource<T>(
  key: string,
  load: (key: string) => Promise<T>,
  pause?: (data: T) => number,
): Resource<T> {
  const [state, setState] = useState<Resource<T> & { key?: string }>({});
  useEffect(() => {
    let isWanted = true;
    let timer = 0;
    const fetchIn = (ms: number) => {
      if (ms) timer = setTimeout(() => (document.hidden ? fetchIn(ms) : fetchNow()), ms);
    };
    const fetchNow = () =>
      load(key).then(
        (data) => {
          if (!isWanted) return;
          setState({ key, data });
          fetchIn(pause?.(data) ?? 0);
        },
        (error: Error) => {
          if (!isWanted) return;
          setState((old) => ({ key, error, data: old.key === key ? old.data : undefined }));
          fetchIn(pause ? 3000 : 0);
        },
      );
    void fetchNow();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, changes.use()]);
  return state.key === key ? state : {};
}

/** The pause of something that is kept up to date. */
export const livePause = (isBusy = false) => (isBusy ? 700 : 3000);

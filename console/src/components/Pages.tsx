import { type ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { getJson, withParameters } from "../lib/api";
import { useResource } from "../lib/resource";
import { type Paged } from "../lib/types";
import { Loaded } from "./Loaded";

interface Props<T> {
  path: string;
  size?: number;
  pause?: (items: T[]) => number;
  children: (items: T[]) => ComponentChildren;
}

/** A list of the API, one page at a time. */
export function Pages<T>({ path, size = 50, pause, children }: Props<T>) {
  const [trail, setTrail] = useState({ path, cursors: [] as string[] });
  const cursors = trail.path === path ? trail.cursors : [];
  const page = useResource(
    withParameters(path, { limit: size, cursor: cursors.at(-1) ?? null }),
    getJson<Paged<T>>,
    pause && ((data) => pause(data.items)),
  );
  const next = page.data?.next;
  return (
    <>
      <Loaded from={page}>{(data) => children(data.items)}</Loaded>
      {(next || cursors.length > 0) && (
        <footer>
          <span class="muted">Page {cursors.length + 1}</span>
          <div class="actions">
            <button
              aria-disabled={cursors.length === 0}
              onClick={() => setTrail({ path, cursors: cursors.slice(0, -1) })}
            >
              Previous
            </button>
            <button
              aria-disabled={!next}
              onClick={() => next && setTrail({ path, cursors: [...cursors, next] })}
            >
              Next
            </button>
          </div>
        </footer>
      )}
    </>
  );
}

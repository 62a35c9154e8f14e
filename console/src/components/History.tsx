import { type ComponentChildren } from "preact";
import { url } from "../lib/api";
import { livePause } from "../lib/resource";
import { isOpen } from "../lib/runs";
import { type RunRecord } from "../lib/types";
import { Pages } from "./Pages";

interface Props {
  id: string;
  children: (runs: RunRecord[]) => ComponentChildren;
}

/** A definition's runs, kept up to date. */
export function History({ id, children }: Props) {
  return (
    <Pages<RunRecord>
      path={url`/api/runs?id=${id}`}
      size={30}
      pause={(runs) => livePause(runs.some(isOpen))}
    >
      {children}
    </Pages>
  );
}

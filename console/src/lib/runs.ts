import { getAll } from "./api";
import { livePause, useResource } from "./resource";
import { type RunRecord, type Standing } from "./types";

export const isOpen = (run: RunRecord) => run.status === "queued" || run.status === "running";
export const isBusy = (standing: Standing) => standing.running || standing.queued;
export const partsOf = (run: RunRecord) => run.steps ?? run.tables ?? [];

/** Null if it has not started, or its process died. */
export function durationOf(run: RunRecord) {
  if (!run.started_at || !(run.finished_at || isOpen(run))) return null;
  const end = run.finished_at ? Date.parse(run.finished_at) : Date.now();
  return Math.max(0, end - Date.parse(run.started_at));
}

/** A run has its parts' sum only once it has ended. */
export const rowsReadBy = (run: RunRecord) =>
  Math.max(
    run.rows_read,
    partsOf(run).reduce((sum, part) => sum + part.rows_read, 0),
  );

/** Why it has failed. A follower has its trouble while it is still at work. */
export const faultOf = (standing: Standing) => standing.trouble ?? standing.last_run?.error;

export const whyOutdated = (pipeline: Standing, stepId: string) =>
  Object.hasOwn(pipeline.outdated, stepId) ? pipeline.outdated[stepId] : undefined;

export function stateOf(standing: Standing) {
  if (standing.following && standing.failed) return "failed";
  if (standing.following && standing.stale) return "stale";
  const states = ["running", "queued", "failed", "stale", "paused"] as const;
  const atRest = Object.keys(standing.outdated).length > 0 ? "outdated" : "ok";
  return states.find((state) => standing[state]) ?? (standing.succeeded_at ? atRest : "new");
}

async function getStandings() {
  const lists = ["sources", "syncs", "pipelines", "projections", "histories", "exports"].map(
    (kinds) => getAll<Standing>(`/api/${kinds}`),
  );
  return (await Promise.all(lists)).flat();
}

export const useStandings = () =>
  useResource("standings", getStandings, (all) => livePause(all.some(isBusy)));

import { url } from "./api";
import { createSignal } from "./signal";
import { type LineageNode } from "./types";

const here = () => location.pathname + location.search;
const address = createSignal(here());

function navigate(to: string, replaces = false) {
  history[replaces ? "replaceState" : "pushState"](null, "", to);
  address.set(here());
}

export const useAddress = () => new URL(location.origin + address.use());

/** A value that lives in the URL's query, so that a link brings it back. */
export function useParameter(name: string) {
  const set = (value: string | null, replaces = true) => {
    const to = new URL(location.href);
    if (value) to.searchParams.set(name, value);
    else to.searchParams.delete(name);
    navigate(to.pathname + to.search, replaces);
  };
  return [useAddress().searchParams.get(name), set] as const;
}

export function followLinks() {
  addEventListener("popstate", () => address.set(here()));
  addEventListener("click", (event) => {
    const link = (event.target as Element).closest("a");
    const to = link?.getAttribute("href");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!to?.startsWith("/") || link?.target || !isPlain) return;
    event.preventDefault();
    navigate(to);
  });
}

const KINDS_WITH_PAGES = ["dataset", "sync", "source", "pipeline", "export", "webhook"];

export function pageOf({ kind, id, type }: LineageNode) {
  if (kind === "connector") return "/connections";
  if (kind === "projection") return type ? url`/objects/${type}` : url`/runs?of=${id}`;
  if (kind === "history") return url`/runs?of=${id}`;
  return KINDS_WITH_PAGES.includes(kind) ? url`/${kind}s/${id}` : undefined;
}

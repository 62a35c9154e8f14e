import { capitalised } from "../lib/format";

export function Badge({ state }: { state: string }) {
  return (
    <span class="badge" data-state={state}>
      {state === "ok" ? "OK" : capitalised(state)}
    </span>
  );
}

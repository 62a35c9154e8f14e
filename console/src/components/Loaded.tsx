import { type ComponentChildren } from "preact";
import { type Resource, refreshAll } from "../lib/resource";
import { Fault, faultText } from "./Fault";

interface Props<T> {
  from: Resource<T>;
  children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ from: { data, error }, children }: Props<T>) {
  return (
    <>
      {error && (
        <Fault text={faultText(error)}>
          <button onClick={() => refreshAll()}>Try again</button>
        </Fault>
      )}
      {data === undefined
        ? !error && (
            <p class="empty loading" role="status">
              Loading…
            </p>
          )
        : children(data)}
    </>
  );
}

import { getJson, url } from "../lib/api";
import { useResource } from "../lib/resource";
import { type DatasetFacts } from "../lib/types";
import { Icon } from "./Icon";
import { Loaded } from "./Loaded";

export const quoteName = (name: string) => `"${name.replaceAll('"', '""')}"`;

export function CatalogColumns({ id, insert }: { id: string; insert: (text: string) => void }) {
  return (
    <Loaded from={useResource(url`/api/datasets/${id}`, getJson<DatasetFacts>)}>
      {({ columns }) => (
        <>
          <button class="quiet" onClick={() => insert(quoteName(id))}>
            <Icon name="dataset" />
            Insert its name
          </button>
          {columns.map(({ name, type }) => (
            <button class="quiet" onClick={() => insert(quoteName(name))}>
              {name}
              <small>{type}</small>
            </button>
          ))}
        </>
      )}
    </Loaded>
  );
}

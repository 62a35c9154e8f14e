import { nodesOfKind, useProject } from "../lib/project";
import { CatalogColumns } from "./CatalogColumns";
import { Disclosure } from "./Disclosure";
import { Empty } from "./Empty";
import { Filter, useFilter } from "./Filter";

/** The datasets beside the SQL editor. Choosing a name inserts it. */
export function Catalog({ insert }: { insert: (text: string) => void }) {
  const { matches } = useFilter();
  const datasets = nodesOfKind(useProject(), "dataset").filter((node) => matches(node.id));
  return (
    <aside class="card catalog" aria-label="Datasets">
      <Filter label="Find a dataset" />
      <div>
        {datasets.map(({ id }) => (
          <Disclosure key={id} summary={id}>
            <CatalogColumns id={id} insert={insert} />
          </Disclosure>
        ))}
        {datasets.length === 0 && <Empty>No dataset was found.</Empty>}
      </div>
    </aside>
  );
}

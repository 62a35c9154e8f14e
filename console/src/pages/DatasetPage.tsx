import { Age } from "../components/Age";
import { Card } from "../components/Card";
import { quoteName } from "../components/CatalogColumns";
import { DatasetDiff } from "../components/DatasetDiff";
import { DatasetRows } from "../components/DatasetRows";
import { DatasetSchema } from "../components/DatasetSchema";
import { DatasetVersions } from "../components/DatasetVersions";
import { Empty } from "../components/Empty";
import { Facts } from "../components/Facts";
import { Loaded } from "../components/Loaded";
import { Names } from "../components/Names";
import { Page } from "../components/Page";
import { Tabs } from "../components/Tabs";
import { Refusal, getJson, url } from "../lib/api";
import { formatBytes, formatCount, plural } from "../lib/format";
import { inputsOf, readersOf, useProject } from "../lib/project";
import { refreshAll, useResource } from "../lib/resource";
import { type DatasetFacts, type Tail } from "../lib/types";

const TABS = { "": "Rows", schema: "Schema", versions: "Versions", diff: "Compare" };

function describeTail({ changes, flushed_version, behind_since }: Tail) {
  if (!changes) return "Flushed";
  return (
    <>
      {plural(changes, "change")}; other engines read version {flushed_version}, which was replaced{" "}
      <Age of={behind_since} otherwise="" />
    </>
  );
}

export function DatasetPage({ id, tab }: { id: string; tab: string }) {
  const project = useProject();
  // It is not kept up to date, so that all pages of rows are of one version.
  const facts = useResource(url`/api/datasets/${id}`, getJson<DatasetFacts>);
  if (
    facts.error instanceof Refusal &&
    facts.error.status === 404 &&
    project.nodes.has(`dataset:${id}`)
  ) {
    return (
      <Page title={id} section="datasets">
        <Facts of={{ "Written by": <Names of={inputsOf(project, `dataset:${id}`)} /> }} />
        <Card>
          <Empty>It gets its columns and rows from its first run.</Empty>
        </Card>
      </Page>
    );
  }
  return (
    <Page
      title={id}
      section="datasets"
      actions={
        facts.data && (
          <>
            <button onClick={() => refreshAll()}>Refresh</button>
            <a class="button" href={url`/sql?q=${`from ${quoteName(id)} limit 100`}`}>
              Query
            </a>
          </>
        )
      }
    >
      <Loaded from={facts}>
        {(dataset) => (
          <>
            {dataset.description && <p class="muted">{dataset.description}</p>}
            <Facts
              of={{
                Rows: `${dataset.tail?.changes ? "About " : ""}${formatCount(dataset.rows)}`,
                Version: dataset.version ?? "None yet",
                Changed: <Age of={dataset.changed_at} otherwise="Never" />,
                Size: `${formatBytes(dataset.bytes)} in ${plural(dataset.files, "file")}`,
                Tail: dataset.tail ? describeTail(dataset.tail) : undefined,
                "Written by": <Names of={inputsOf(project, `dataset:${id}`)} />,
                "Read by": <Names of={readersOf(project, `dataset:${id}`)} />,
              }}
            />
            <Tabs base={url`/datasets/${id}`} current={tab} tabs={TABS} />
            {tab === "" && <DatasetRows dataset={dataset} />}
            {tab === "schema" && <DatasetSchema dataset={dataset} />}
            {tab === "versions" && <DatasetVersions id={id} />}
            {tab === "diff" && <DatasetDiff dataset={dataset} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

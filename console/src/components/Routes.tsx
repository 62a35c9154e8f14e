import { useAddress } from "../lib/router";
import { ConnectionsPage } from "../pages/ConnectionsPage";
import { DatasetPage } from "../pages/DatasetPage";
import { DatasetsPage } from "../pages/DatasetsPage";
import { DefinitionPage } from "../pages/DefinitionPage";
import { DefinitionsPage } from "../pages/DefinitionsPage";
import { ObjectTypesPage } from "../pages/ObjectTypesPage";
import { ObjectsPage } from "../pages/ObjectsPage";
import { OverviewPage } from "../pages/OverviewPage";
import { RunPage } from "../pages/RunPage";
import { RunsPage } from "../pages/RunsPage";
import { SourcePage } from "../pages/SourcePage";
import { SqlPage } from "../pages/SqlPage";
import { WebhookPage } from "../pages/WebhookPage";
import { WebhooksPage } from "../pages/WebhooksPage";
import { Empty } from "./Empty";
import { Page } from "./Page";

function segmentsOf(path: string) {
  try {
    return path.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return ["malformed"];
  }
}

export function Routes() {
  const [section, id, tab = ""] = segmentsOf(useAddress().pathname);
  switch (section) {
    case "":
      return <OverviewPage />;
    case "sources":
      return id ? <SourcePage id={id} tab={tab} /> : <DefinitionsPage kind="source" />;
    case "syncs":
      return id ? <DefinitionPage kind="sync" id={id} /> : <DefinitionsPage kind="sync" />;
    case "pipelines":
      return id ? <DefinitionPage kind="pipeline" id={id} /> : <DefinitionsPage kind="pipeline" />;
    case "exports":
      return id ? <DefinitionPage kind="export" id={id} /> : <DefinitionsPage kind="export" />;
    case "runs":
      return id ? <RunPage runId={id} /> : <RunsPage />;
    case "datasets":
      return id ? <DatasetPage id={id} tab={tab} /> : <DatasetsPage />;
    case "sql":
      return <SqlPage />;
    case "objects":
      return !id ? <ObjectTypesPage /> : <ObjectsPage type={id} />;
    case "connections":
      return <ConnectionsPage />;
    case "webhooks":
      return id ? <WebhookPage id={id} /> : <WebhooksPage />;
    default:
      return (
        <Page title="Not found">
          <Empty>
            No page has this address. <a href="/">Go to the overview.</a>
          </Empty>
        </Page>
      );
  }
}

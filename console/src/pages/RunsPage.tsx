import { Card } from "../components/Card";
import { Page } from "../components/Page";
import { Pages } from "../components/Pages";
import { RunList } from "../components/RunList";
import { withParameters } from "../lib/api";
import { livePause } from "../lib/resource";
import { useParameter } from "../lib/router";
import { isOpen } from "../lib/runs";
import { type RunRecord } from "../lib/types";

export function RunsPage() {
  const [id] = useParameter("of");
  return (
    <Page title={id ? `Runs of ${id}` : "Runs"}>
      <Card>
        <Pages<RunRecord>
          path={withParameters("/api/runs", { id })}
          pause={(runs) => livePause(runs.some((run) => isOpen(run)))}
        >
          {(runs) => <RunList runs={runs} showsNames />}
        </Pages>
      </Card>
    </Page>
  );
}

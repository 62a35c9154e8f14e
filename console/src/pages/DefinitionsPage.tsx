import { Age } from "../components/Age";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Changes } from "../components/Changes";
import { FaultLine } from "../components/FaultLine";
import { Filter, useFilter } from "../components/Filter";
import { List } from "../components/List";
import { Loaded } from "../components/Loaded";
import { Name } from "../components/Name";
import { Page } from "../components/Page";
import { getAll } from "../lib/api";
import { capitalised } from "../lib/format";
import { livePause, useResource } from "../lib/resource";
import { isBusy, stateOf } from "../lib/runs";
import { type Standing } from "../lib/types";

export function DefinitionsPage({ kind }: { kind: string }) {
  const standings = useResource(`/api/${kind}s`, getAll<Standing>, (all) =>
    livePause(all.some((each) => isBusy(each))),
  );
  const { matches } = useFilter();
  return (
    <Page title={`${capitalised(kind)}s`} actions={<Filter label={`Find a ${kind}`} />}>
      <Card>
        <Loaded from={standings}>
          {(all) => (
            <List
              items={all.filter((each) => matches(each.id))}
              empty={
                all.length
                  ? "None has such a name."
                  : `No ${kind} is defined that this token may see.`
              }
              columns={[
                ["Status", (each) => <Badge state={stateOf(each)} />],
                ["Name", (each) => <Name kind={kind} id={each.id} />],
                ["Last success", (each) => <Age of={each.succeeded_at} otherwise="Never" />],
                ["Next run", (each) => <Age of={each.paused ? null : each.next_tick_at} />],
                ["Last changes", ({ last_run }) => last_run && <Changes run={last_run} />],
                ["", ({ last_run }) => <FaultLine run={last_run} />, "wide"],
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

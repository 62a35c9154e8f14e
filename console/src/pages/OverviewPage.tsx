import { type ComponentChildren } from "preact";
import { Age } from "../components/Age";
import { Attention } from "../components/Attention";
import { Loaded } from "../components/Loaded";
import { Name } from "../components/Name";
import { Page } from "../components/Page";
import { RecentRuns } from "../components/RecentRuns";
import { useSchemaChanges } from "../components/SchemaChanges";
import { Lineage } from "../graph/Lineage";
import { url } from "../lib/api";
import { formatDuration, plural } from "../lib/format";
import { isBusy, stateOf, useStandings } from "../lib/runs";
import { type Standing } from "../lib/types";

const entry = (of: Standing, detail: ComponentChildren) => ({
  name: <Name kind={of.kind} id={of.id} />,
  detail,
});

const describeWork = (of: Standing) =>
  of.following && of.lag_seconds !== null
    ? `following, ${formatDuration(of.lag_seconds * 1000)} behind`
    : stateOf(of);

export function OverviewPage() {
  const waiting = useSchemaChanges().data?.filter((change) => change.status === "waiting") ?? [];
  return (
    <Page title="Overview">
      {[...new Set(waiting.map((change) => change.source))].map((source) => (
        <p class="notice">
          {plural(waiting.filter((change) => change.source === source).length, "schema change")} of{" "}
          <b>{source}</b> to review. <a href={url`/sources/${source}/changes`}>Review</a>
        </p>
      ))}
      <Loaded from={useStandings()}>
        {(all) => (
          <>
            <div class="columns four">
              <Attention
                title="Failing"
                state="failed"
                empty="Nothing is failing."
                items={all
                  .filter((s) => s.failed)
                  .map((s) =>
                    entry(
                      s,
                      s.trouble ??
                        (s.last_run && (
                          <a href={url`/runs/${s.last_run.run_id}`} title={s.last_run.error ?? ""}>
                            {s.last_run.error?.split("\n")[0]}
                          </a>
                        )),
                    ),
                  )}
              />
              <Attention
                title="Stale"
                state="stale"
                empty="Nothing is overdue."
                items={all
                  .filter((s) => s.stale)
                  .map((s) => entry(s, <Age of={s.succeeded_at} otherwise="never succeeded" />))}
              />
              <Attention
                title="Running"
                state="running"
                empty="Nothing is at work."
                items={all.filter((s) => isBusy(s)).map((s) => entry(s, describeWork(s)))}
              />
              <Attention
                title="Next"
                state="new"
                empty="Nothing is scheduled."
                items={all
                  .filter((s) => s.next_tick_at && !s.paused)
                  .sort((a, b) => String(a.next_tick_at).localeCompare(String(b.next_tick_at)))
                  .map((s) => entry(s, <Age of={s.next_tick_at} />))}
              />
            </div>
            <Lineage standings={all} />
            {all.length > 0 && <RecentRuns />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

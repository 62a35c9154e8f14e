import { useLayoutEffect, useRef } from "preact/hooks";
import { getJson, url, withParameters } from "../lib/api";
import { livePause, useResource } from "../lib/resource";
import { isOpen } from "../lib/runs";
import { type LogLine, type Paged, type RunRecord } from "../lib/types";
import { Card } from "./Card";
import { Empty } from "./Empty";
import { Loaded } from "./Loaded";

const PAGE_LINES = 1000;

export function RunLog({ run }: { run: RunRecord }) {
  // Whole pages do not change, so only the last is fetched again.
  const whole = useRef({ lines: [] as LogLine[], cursor: null as string | null });
  const load = async () => {
    let { lines, cursor } = whole.current;
    for (;;) {
      const page = await getJson<Paged<LogLine>>(
        withParameters(url`/api/runs/${run.run_id}/logs`, { limit: PAGE_LINES, cursor }),
      );
      lines = [...lines, ...page.items];
      cursor = page.next;
      if (!cursor) return lines;
      whole.current = { lines, cursor };
    }
  };
  const log = useResource(run.status, load, () => (isOpen(run) ? livePause(true) : 0));
  const box = useRef<HTMLDivElement>(null);
  const followsEnd = useRef(true);
  useLayoutEffect(() => {
    if (followsEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [log.data?.length]);
  const onScroll = ({ currentTarget: shown }: { currentTarget: HTMLElement }) => {
    followsEnd.current = shown.scrollTop + shown.clientHeight > shown.scrollHeight - 8;
  };
  return (
    <Card title="Log">
      <Loaded from={log}>
        {(lines) =>
          lines.length === 0 ? (
            <Empty>Nothing is logged yet.</Empty>
          ) : (
            <div class="log" role="log" tabIndex={0} ref={box} onScroll={onScroll}>
              {lines.map((line) => (
                <p class={line.level}>
                  <time dateTime={line.at} title={line.at}>
                    {new Date(line.at).toTimeString().slice(0, 8)}
                  </time>
                  {line.step && <b>{line.step}</b>}
                  <span>{line.text}</span>
                </p>
              ))}
            </div>
          )
        }
      </Loaded>
    </Card>
  );
}

import { useState } from "preact/hooks";
import { getAll, url } from "../lib/api";
import { formatCount, plural } from "../lib/format";
import { useResource } from "../lib/resource";
import { type Point } from "../lib/types";
import { Age } from "./Age";
import { Card } from "./Card";
import { Loaded } from "./Loaded";
import { Plot } from "./Plot";
import { Value } from "./Value";

const MOST_POINTS = 50_000;
const DAYS = [1, 7, 30, 365, 36500];

export function Telemetry({ name, path, latest }: { name: string; path: string; latest: Point }) {
  const [days, setDays] = useState(30);
  const from = new Date(Date.parse(latest.at) - days * 86_400_000).toISOString();
  const points = useResource(path + url`?from=${from}`, (key) => getAll<Point>(key, MOST_POINTS));
  return (
    <Card
      title={name}
      tools={
        <>
          <b>
            <Value of={latest.value} />
          </b>
          <span class="muted">
            <Age of={latest.at} />
          </span>
          <select
            aria-label="Period"
            value={days}
            onChange={(event) => setDays(Number(event.currentTarget.value))}
          >
            {DAYS.map((count) => (
              <option value={count}>
                {count > 365 ? "All" : `Its last ${plural(count, "day")}`}
              </option>
            ))}
          </select>
        </>
      }
    >
      <Loaded from={points}>
        {(all) => (
          <>
            <Plot points={all} />
            {all.length === MOST_POINTS && (
              <p class="note">Only the first {formatCount(MOST_POINTS)} points are drawn.</p>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

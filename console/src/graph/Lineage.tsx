import { useMemo, useState } from "preact/hooks";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Empty } from "../components/Empty";
import { Filter, useFilter } from "../components/Filter";
import { useProject } from "../lib/project";
import { type Standing } from "../lib/types";
import { Drawing } from "./Drawing";
import { groupCrowds, relativesOf, verticesOf } from "./model";

export function Lineage({ standings }: { standings: Standing[] }) {
  const project = useProject();
  const { wanted, matches } = useFilter();
  const [opened, setOpened] = useState<string[]>([]);
  const vertices = useMemo(() => {
    const all = verticesOf(project, standings);
    const kept = relativesOf(
      all,
      all.filter((vertex) => matches(vertex.label)).map((vertex) => vertex.key),
    );
    return groupCrowds(
      all.filter((vertex) => kept.has(vertex.key)),
      opened,
    );
  }, [project, standings, wanted, opened]);
  return (
    <Card
      title="Lineage"
      tools={
        <>
          <span class="legend">
            {["ok", "running", "outdated", "stale", "failed", "paused"].map((state) => (
              <Badge state={state} />
            ))}
          </span>
          {opened.length > 0 && <button onClick={() => setOpened([])}>Close groups</button>}
          <Filter label="Trace a name" />
        </>
      }
    >
      {vertices.length > 0 ? (
        <Drawing vertices={vertices} open={(key) => setOpened([...opened, key])} />
      ) : (
        <Empty>
          {wanted ? "Nothing has such a name." : "Nothing is defined that this token may see."}
        </Empty>
      )}
    </Card>
  );
}

import { useMemo, useState } from "preact/hooks";
import { Icon } from "../components/Icon";
import { curveBetween, frameOf, layOut } from "./layout";
import { type Vertex, relativesOf } from "./model";

interface Props {
  vertices: Vertex[];
  open: (groupKey: string) => void;
}

export function Drawing({ vertices, open }: Props) {
  const [pointed, setPointed] = useState<string>();
  const { placed, width, height } = useMemo(() => layOut(vertices), [vertices]);
  const byKey = new Map(placed.map((vertex) => [vertex.key, vertex]));
  const lit = pointed && byKey.has(pointed) ? relativesOf(vertices, [pointed]) : undefined;
  const toneOf = (...keys: string[]) => lit && (keys.every((key) => lit.has(key)) ? "lit" : "dim");
  const leave = () => setPointed(undefined);
  return (
    <div class="scroll graph">
      <div style={{ width, height }}>
        <svg width={width} height={height} aria-hidden="true">
          {placed.flatMap((to) =>
            to.inputs.map((key) => {
              const from = byKey.get(key);
              return from && <path class={toneOf(key, to.key)} d={curveBetween(from, to)} />;
            }),
          )}
        </svg>
        {placed.map((vertex) => {
          const Tag = vertex.members ? "button" : "a";
          const point = () => setPointed(vertex.key);
          return (
            <Tag
              key={vertex.key}
              class={`vertex ${toneOf(vertex.key) ?? ""}`}
              data-state={vertex.state}
              style={frameOf(vertex)}
              title={`${vertex.kind} ${vertex.label}: ${vertex.state}`}
              href={vertex.members ? undefined : vertex.href}
              onClick={() => vertex.members && open(vertex.key)}
              onMouseEnter={point}
              onFocus={point}
              onMouseLeave={leave}
              onBlur={leave}
            >
              <Icon name={vertex.kind} />
              <span>{vertex.label}</span>
              <small>{vertex.note}</small>
            </Tag>
          );
        })}
      </div>
    </div>
  );
}

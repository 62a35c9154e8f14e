import { readersOf, useProject } from "../lib/project";
import { pageOf } from "../lib/router";
import { Icon } from "./Icon";

/** A dataset or a definition, as a link if the caller may see it. A step leads to its pipeline. */
export function Name({ kind, id }: { kind: string; id: string }) {
  const project = useProject();
  const key = `${kind}:${id}`;
  const target =
    kind === "step"
      ? readersOf(project, key).find((node) => node.kind === "pipeline")
      : project.nodes.get(key);
  const href = target && pageOf(target);
  const Tag = href ? "a" : "span";
  return (
    <Tag class="name" href={href} title={kind}>
      <Icon name={kind} />
      {id}
    </Tag>
  );
}

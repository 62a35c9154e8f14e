// From the lineage to what is drawn: steps become edges, and crowds become groups.

import { type ProjectView, inputsOf, nodesOfKind } from "../lib/project";
import { pageOf } from "../lib/router";
import { partsOf, stateOf, whyOutdated } from "../lib/runs";
import { type LineageNode, type Standing } from "../lib/types";

export interface Vertex {
  key: string;
  kind: string;
  label: string;
  note?: string;
  href?: string;
  state: string;
  inputs: string[];
  layer: number;
  /** Of a group. */
  members?: Vertex[];
}

const WORST_FIRST = ["failed", "running", "queued", "stale", "paused", "outdated", "ok", "new"];
const FIRST_LAYER: Record<string, number> = { connector: 0, sync: 1, source: 1, webhook: 1 };
const ROOMY_VERTICES = 30;
const SMALLEST_GROUP = 5;

const worstOf = (states: string[]) => WORST_FIRST.find((state) => states.includes(state)) ?? "new";

/** One table or step can fail while the others of its run do not. */
function stateOfOutput(writer: Standing, datasetId: string) {
  const parts = writer.last_run ? partsOf(writer.last_run) : [];
  const part = parts.find((each) => each.dataset === datasetId);
  const isNew = !part && writer.kind === "pipeline" && writer.last_run?.status === "succeeded";
  if (isNew) return stateOf({ ...writer, succeeded_at: null });
  if (!part || !writer.failed) return stateOf(writer);
  const failed = part.status !== "succeeded" && part.status !== "skipped";
  return stateOf({ ...writer, failed, succeeded_at: part.finished_at });
}

export function verticesOf(project: ProjectView, standings: Standing[]): Vertex[] {
  const standingOf = new Map(standings.map((each) => [`${each.kind}:${each.id}`, each]));
  for (const pipeline of nodesOfKind(project, "pipeline")) {
    const standing = standingOf.get(pipeline.key);
    if (!standing) continue;
    for (const step of inputsOf(project, pipeline.key)) {
      const why = whyOutdated(standing, step.id);
      standingOf.set(step.key, { ...standing, outdated: why ? { [step.id]: why } : {} });
    }
  }
  const made = new Map<string, Vertex>();
  const visit = (node: LineageNode): Vertex => {
    const known = made.get(node.key);
    if (known) return known;
    const own = standingOf.get(node.key);
    const writers = node.inputs.flatMap((key) => standingOf.get(key) ?? []);
    const state = own
      ? stateOf(own)
      : worstOf(writers.map((writer) => stateOfOutput(writer, node.id)));
    const vertex: Vertex = {
      key: node.key,
      kind: node.kind,
      label: node.id,
      note: node.type ?? undefined,
      href: pageOf(node),
      state,
      inputs: [],
      layer: FIRST_LAYER[node.kind] ?? 2,
    };
    made.set(node.key, vertex);
    const inputs = inputsOf(project, node.key)
      .flatMap((input) => (input.kind === "step" ? inputsOf(project, input.key) : input))
      .filter((input) => input !== node)
      .map(visit);
    vertex.inputs = [...new Set(inputs.map((input) => input.key))];
    vertex.layer = Math.max(vertex.layer, ...inputs.map((input) => input.layer + 1));
    return vertex;
  };
  return [...project.nodes.values()]
    .filter((node) => node.kind !== "step" && node.kind !== "pipeline")
    .map(visit);
}

export function outputsOf(vertices: Vertex[]) {
  const outputs = new Map(vertices.map((vertex) => [vertex.key, [] as string[]]));
  for (const vertex of vertices) vertex.inputs.forEach((key) => outputs.get(key)?.push(vertex.key));
  return outputs;
}

/** Those keys, with all that is upstream or downstream of them. */
export function relativesOf(vertices: Vertex[], keys: string[]) {
  const reach = (edges: Map<string, string[]>) => {
    const found = new Set(keys);
    for (const key of found) edges.get(key)?.forEach((next) => found.add(next));
    return [...found];
  };
  const inputs = new Map(vertices.map((vertex) => [vertex.key, vertex.inputs]));
  return new Set([...reach(inputs), ...reach(outputsOf(vertices))]);
}

/** Joins the vertices of a layer whose ids begin alike. One that has failed stays in sight. */
export function groupCrowds(vertices: Vertex[], opened: string[]): Vertex[] {
  if (vertices.length <= ROOMY_VERTICES) return vertices;
  const crowds = new Map<string, Vertex[]>();
  for (const vertex of vertices) {
    const prefix = /^[^.]*\.|^[^-_]*[-_]/.exec(vertex.label)?.[0] ?? "";
    const key = `${vertex.layer} ${vertex.kind} ${vertex.state === "failed"} ${prefix}`;
    crowds.set(key, [...(crowds.get(key) ?? []), vertex]);
  }
  const groupOf = new Map<string, string>();
  const shown = [...crowds].flatMap(([key, members]): Vertex[] => {
    const [first] = members;
    if (!first || members.length < SMALLEST_GROUP || opened.includes(key)) return members;
    members.forEach((member) => groupOf.set(member.key, key));
    const state = worstOf(members.map((member) => member.state));
    const inputs = members.flatMap((member) => member.inputs);
    return [
      {
        ...first,
        key,
        label: `${key.split(" ")[3]}*`,
        note: String(members.length),
        state,
        inputs,
        members,
      },
    ];
  });
  return shown.map((vertex) => ({
    ...vertex,
    inputs: [...new Set(vertex.inputs.map((key) => groupOf.get(key) ?? key))],
  }));
}

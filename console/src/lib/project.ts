import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { getAll, getJson } from "./api";
import { sortedById } from "./format";
import { type Caller, type LineageNode } from "./types";

/** What every page knows: who is signed in, and the lineage as far as they may see it. */
export interface ProjectView {
  caller: Caller;
  nodes: Map<string, LineageNode>;
}

export const ProjectContext = createContext<ProjectView>(undefined as never);
export const useProject = () => useContext(ProjectContext);

export async function getProject(): Promise<ProjectView> {
  const [caller, nodes] = await Promise.all([
    getJson<Caller>("/api/me"),
    getAll<LineageNode>("/api/lineage"),
  ]);
  return { caller, nodes: new Map(sortedById(nodes).map((node) => [node.key, node])) };
}

export const nodesOfKind = (project: ProjectView, kind: string) =>
  [...project.nodes.values()].filter((node) => node.kind === kind);
export const inputsOf = (project: ProjectView, key: string) =>
  (project.nodes.get(key)?.inputs ?? []).flatMap((input) => project.nodes.get(input) ?? []);
export const readersOf = (project: ProjectView, key: string) =>
  [...project.nodes.values()].filter((node) => node.inputs.includes(key));
export const mayOperate = (project: ProjectView, kind: string, id: string) =>
  project.nodes.get(`${kind}:${id}`)?.may_operate ?? false;

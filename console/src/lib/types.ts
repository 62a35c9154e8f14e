// The replies of the HTTP API, as /api/openapi.json describes them.

import { type Json } from "./json";

export type Row = Record<string, Json>;
export interface Paged<T> {
  items: T[];
  next: string | null;
}
export interface Caller {
  project: string;
  role: string;
  query_rows: number;
  grants: string[];
}
export interface LineageNode {
  key: string;
  kind: string;
  id: string;
  type?: string | null;
  uses_oauth?: boolean;
  may_operate: boolean;
  inputs: string[];
}
export interface RunRecord {
  run_id: string;
  id: string;
  kind: string;
  status: "queued" | "running" | "succeeded" | "failed" | "cancelled" | "skipped";
  trigger: string;
  started_at: string | null;
  finished_at: string | null;
  dataset: string | null;
  rows_read: number;
  inserted: number;
  updated: number;
  deleted: number;
  rejected: number;
  version: number | null;
  new_version: boolean;
  up_to_date?: boolean;
  warnings: string[];
  error: string | null;
  steps?: RunRecord[];
  tables?: RunRecord[];
}
export interface Standing {
  id: string;
  kind: string;
  failed: boolean;
  stale: boolean;
  /** The ids of a pipeline's steps that are, each with the reason. */
  outdated: Record<string, string>;
  paused: boolean;
  running: boolean;
  queued: boolean;
  succeeded_at: string | null;
  next_tick_at: string | null;
  last_run: RunRecord | null;
  following: boolean;
  lag_seconds: number | null;
  retained_log_bytes: number | null;
  tables_behind: number;
  trouble: string | null;
}
export interface DefinitionFacts {
  status: Standing;
  file: string | null;
  line: number;
  written: Row | null;
  schedules: Json[];
}
export interface Column {
  name: string;
  type?: string;
  nullable?: boolean;
  sql_type?: string;
  description?: string;
}
export interface DatasetEntry {
  id: string;
  version: number | null;
  rows: number;
  changed_at: string | null;
  read_at: string | null;
  error?: string;
}
export interface DatasetFacts extends DatasetEntry {
  description: string | null;
  columns: Column[];
  primary_key: string[];
  sequence_by: string | null;
  partition_by: string[];
  checks: string[];
  files: number;
  bytes: number;
  tail: Tail | null;
}
export interface Tail {
  flushed_version: number | null;
  behind_since: string | null;
  changes: number;
}
export interface DatasetVersion {
  version: number;
  mode: string;
  rows: number;
  created_at: string;
  producer: { kind: string; id: string | null; run_id: string | null };
}
export interface RowChange {
  change: "added" | "changed" | "removed";
  before: Row | null;
  after: Row | null;
}
export interface QueryResult {
  columns: Column[];
  items: Row[];
  truncated: boolean;
}
export interface SourceTable {
  table: string;
  dataset: string | null;
  selected: boolean;
  estimated_rows: number | null;
  key: string[];
  read: "complete" | "cursor" | "log" | null;
  cursor: string | null;
  suggested_cursor: string | null;
  note: string | null;
  columns: { name: string; type: string; source_type: string | null }[];
}
export interface SchemaChange {
  number: number;
  at: string;
  source: string;
  status: string;
  dataset: string;
  kind: string;
  column: string | null;
  from: string | null;
  to: string | null;
  steps: string[];
  breaks: string[];
}
export interface LogLine {
  at: string;
  level: string;
  step: string | null;
  text: string;
}
export interface Reject {
  place: string | null;
  column: string | null;
  cause: string;
  row: Json;
}
export interface Arrival {
  at: string;
  delivery_id: string | null;
  bytes: number;
  refusal: string | null;
}
export interface ObjectType {
  type: string;
  projection: string;
  version: number | null;
  properties: string[];
  links: Record<string, string>;
  telemetry: string[];
}
export interface Point {
  at: string;
  value: Json;
}
export interface ProjectedObject {
  id: string;
  properties: Row;
  links: Record<string, string[]>;
  telemetry: Record<string, Point | null>;
}
export interface Connection {
  slot: string;
  account: { id: string; name: string | null };
  connected_at: string;
}

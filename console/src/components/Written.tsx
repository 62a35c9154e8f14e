import { type Json } from "../lib/json";
import { type DefinitionFacts } from "../lib/types";
import { Card } from "./Card";

function linesOf(value: Json, indent: string): string {
  if (typeof value === "string") return ` ${value.replaceAll("\n", `\n${indent}`)}`;
  if (Array.isArray(value))
    return (
      value.map((item) => `\n${indent}- ${linesOf(item, `${indent}  `).trimStart()}`).join("") ||
      " []"
    );
  return Object.entries(value ?? {})
    .map(([key, item]) => `\n${indent}${key}:${linesOf(item, `${indent}  `)}`)
    .join("");
}

export function Written({ facts }: { facts: DefinitionFacts }) {
  return (
    <Card
      title="Definition"
      tools={
        facts.file && (
          <span class="muted code">
            {facts.file}:{facts.line}
          </span>
        )
      }
    >
      <pre class="text" tabIndex={0}>
        {linesOf(facts.written, "").trim()}
      </pre>
    </Card>
  );
}

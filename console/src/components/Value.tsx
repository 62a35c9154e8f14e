import { type Json, plainText } from "../lib/json";

const MOST_SHOWN = 120;

export function Value({ of }: { of: Json | undefined }) {
  if (of == null) return <span class="null">null</span>;
  const text = plainText(of);
  if (text.length <= MOST_SHOWN && !text.includes("\n")) return <bdi>{text}</bdi>;
  return (
    <details class="long">
      <summary>
        <bdi>{text.slice(0, MOST_SHOWN / 2)}…</bdi>
      </summary>
      <pre>{text}</pre>
    </details>
  );
}

import { formatAge, formatInstant } from "../lib/format";

export function Age({ of, otherwise = "–" }: { of: string | null; otherwise?: string }) {
  if (!of) return <span class="muted">{otherwise}</span>;
  return (
    <time dateTime={of} title={formatInstant(of)}>
      {formatAge(of)}
    </time>
  );
}

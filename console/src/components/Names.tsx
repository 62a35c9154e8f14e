import { Name } from "./Name";

export function Names({ of }: { of: { kind: string; id: string }[] }) {
  if (of.length === 0) return <span class="muted">–</span>;
  return (
    <span class="names">
      {of.map(({ kind, id }) => (
        <Name kind={kind} id={id} />
      ))}
    </span>
  );
}

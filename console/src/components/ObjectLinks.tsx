import { useState } from "preact/hooks";
import { url } from "../lib/api";
import { formatCount } from "../lib/format";

const MOST_SHOWN = 20;

export function ObjectLinks({ type, ids }: { type: string; ids: string[] }) {
  const [showsAll, setShowsAll] = useState(false);
  const shown = showsAll ? ids : ids.slice(0, MOST_SHOWN);
  return (
    <span class="names">
      {shown.map((id) => (
        <a href={url`/objects/${type}?id=${id}`}>{id}</a>
      ))}
      {ids.length === 0 && "–"}
      {shown.length < ids.length && (
        <button onClick={() => setShowsAll(true)}>All {formatCount(ids.length)}</button>
      )}
    </span>
  );
}

import { useParameter } from "../lib/router";

/** A search box whose text is the URL's parameter `find`. */
export function Filter({ label }: { label: string }) {
  const [text, setText] = useParameter("find");
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      value={text ?? ""}
      onInput={(event) => setText(event.currentTarget.value)}
    />
  );
}

export function useFilter() {
  const wanted = (useParameter("find")[0] ?? "").trim().toLowerCase();
  return { wanted, matches: (id: string) => id.toLowerCase().includes(wanted) };
}

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useProject } from "../lib/project";
import { pageOf } from "../lib/router";
import { createSignal } from "../lib/signal";
import { Empty } from "./Empty";
import { Icon } from "./Icon";

const isShown = createSignal(false);
export const openFinder = () => isShown.set(true);

/** Jumps to any dataset or definition by a part of its id. */
export function Finder() {
  const dialog = useRef<HTMLDialogElement>(null);
  const [text, setText] = useState("");
  const [chosen, setChosen] = useState(0);
  const shown = isShown.use();
  const found = [...useProject().nodes.values()]
    .filter((node) => pageOf(node) && node.id.toLowerCase().includes(text.toLowerCase()))
    .sort((a, b) => a.id.length - b.id.length)
    .slice(0, 10);

  useLayoutEffect(() => {
    setText("");
    setChosen(0);
    dialog.current?.[shown ? "showModal" : "close"]();
  }, [shown]);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea")) return;
      event.preventDefault();
      openFinder();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[event.key];
    if (step) setChosen((chosen + step) % found.length || 0);
    else if (event.key === "Enter") dialog.current?.querySelectorAll("a")[chosen]?.click();
    else return;
    event.preventDefault();
  };
  const close = () => isShown.set(false);
  return (
    <dialog
      ref={dialog}
      class="finder"
      aria-label="Go to"
      onClose={close}
      onClick={(event) => event.target instanceof HTMLInputElement || close()}
    >
      <input
        aria-label="Name"
        placeholder="A dataset, sync, source or pipeline"
        value={text}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setChosen(0);
        }}
      />
      {shown &&
        found.map((node, index) => (
          <a href={pageOf(node)} aria-current={index === chosen}>
            <Icon name={node.kind} />
            {node.id}
            <small>{node.kind}</small>
          </a>
        ))}
      {found.length === 0 && <Empty>Nothing has such a name.</Empty>}
    </dialog>
  );
}

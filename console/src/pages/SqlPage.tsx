import { useRef, useState } from "preact/hooks";
import { Card } from "../components/Card";
import { Catalog } from "../components/Catalog";
import { Empty } from "../components/Empty";
import { Page } from "../components/Page";
import { QueryAnswer } from "../components/QueryAnswer";
import { useParameter } from "../lib/router";

const MOST_LINKED_CHARACTERS = 4000;

export function SqlPage() {
  // A link only fills the editor: whoever follows it decides to run it.
  const [linked, setLinked] = useParameter("q");
  const [asked, setAsked] = useState({ sql: "", count: 0 });
  const editor = useRef<HTMLTextAreaElement>(null);
  const ask = () => {
    const sql = editor.current?.value ?? "";
    setLinked(sql.length <= MOST_LINKED_CHARACTERS ? sql : null);
    setAsked({ sql: sql.trim(), count: asked.count + 1 });
  };
  const insert = (text: string) => {
    const box = editor.current;
    box?.setRangeText(text, box.selectionStart, box.selectionEnd, "end");
    box?.focus();
  };
  return (
    <Page title="SQL">
      <div class="workbench">
        <div class="stack">
          <Card>
            <textarea
              ref={editor}
              aria-label="SQL"
              spellcheck={false}
              placeholder="from _tarn.datasets"
              defaultValue={linked ?? ""}
              onKeyDown={(event) =>
                event.key === "Enter" && (event.ctrlKey || event.metaKey) && ask()
              }
            />
            <footer>
              <span class="muted">
                <kbd>Ctrl</kbd> <kbd>Enter</kbd> runs it
              </span>
              <div class="actions">
                <button class="primary" onClick={ask}>
                  Run
                </button>
              </div>
            </footer>
          </Card>
          {asked.sql ? (
            <QueryAnswer key={asked.count} sql={asked.sql} />
          ) : (
            <Empty>Each dataset is a table. The dialect is DuckDB's.</Empty>
          )}
        </div>
        <Catalog insert={insert} />
      </div>
    </Page>
  );
}

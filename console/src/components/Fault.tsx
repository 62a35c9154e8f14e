import { type ComponentChildren } from "preact";
import { Refusal } from "../lib/api";

/** An error's text, in which a line that begins with "hint: " tells the way out. */
export function Fault({ text, children }: { text: string; children?: ComponentChildren }) {
  return (
    <div class="fault" role="alert">
      {text.split("\n").map((line) =>
        line.startsWith("hint: ") ? (
          <p class="hint">
            <b>Hint</b> {line.slice(6)}
          </p>
        ) : (
          <p>{line}</p>
        ),
      )}
      {children}
    </div>
  );
}

export const faultText = (error: Error) =>
  error.message + (error instanceof Refusal && error.hint ? `\nhint: ${error.hint}` : "");

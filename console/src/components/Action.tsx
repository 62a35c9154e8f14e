import { useState } from "preact/hooks";
import { refreshAll } from "../lib/resource";
import { Fault, faultText } from "./Fault";

interface Props {
  label: string;
  isPrimary?: boolean;
  perform: () => Promise<unknown>;
  keepsPage?: boolean;
}

/** A button that calls the API, shows a refusal, and then refreshes the page's data. */
export function Action({ label, isPrimary, perform, keepsPage }: Props) {
  const [isWorking, setWorking] = useState(false);
  const [error, setError] = useState<Error>();
  const onClick = async () => {
    if (isWorking) return;
    setWorking(true);
    setError(undefined);
    await perform().catch(setError);
    setWorking(false);
    if (!keepsPage) refreshAll();
  };
  return (
    <>
      <button class={isPrimary ? "primary" : ""} aria-busy={isWorking} onClick={onClick}>
        {label}
      </button>
      {error && (
        <div class="toast">
          <Fault text={faultText(error)}>
            <button onClick={() => setError(undefined)}>Dismiss</button>
          </Fault>
        </div>
      )}
    </>
  );
}

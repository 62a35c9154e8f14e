import { type ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { capitalised } from "../lib/format";

interface Props {
  title: string;
  section?: string;
  badge?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, section, badge, actions, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Tarn`;
  }, [title]);
  return (
    <>
      <div class="heading">
        {section && (
          <a class="crumb" href={`/${section}`}>
            {capitalised(section)}
          </a>
        )}
        <h1>{title}</h1>
        {badge}
        <div class="actions">{actions}</div>
      </div>
      {children}
    </>
  );
}

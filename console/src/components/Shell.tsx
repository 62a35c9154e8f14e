import { useLayoutEffect, useRef } from "preact/hooks";
import { ProjectContext, getProject } from "../lib/project";
import { useResource } from "../lib/resource";
import { useAddress } from "../lib/router";
import { Finder } from "./Finder";
import { Loaded } from "./Loaded";
import { Routes } from "./Routes";
import { Sidebar } from "./Sidebar";

export function Shell() {
  const project = useResource("project", getProject, () => 10_000);
  const main = useRef<HTMLElement>(null);
  const [, section, id] = useAddress().pathname.split("/");
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [section, id]);
  if (!project.data) return <Loaded from={project}>{() => null}</Loaded>;
  return (
    <ProjectContext.Provider value={project.data}>
      <div class="shell">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <Sidebar />
        <main ref={main} tabIndex={-1}>
          <Routes key={`${section}/${id}`} />
        </main>
      </div>
      <Finder />
    </ProjectContext.Provider>
  );
}

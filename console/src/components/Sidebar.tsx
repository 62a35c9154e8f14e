import { useProject } from "../lib/project";
import { useAddress } from "../lib/router";
import { signOut } from "../lib/session";
import { switchTheme } from "../lib/theme";
import { openFinder } from "./Finder";
import { Icon } from "./Icon";

const SEES_RUNS = ["view:run", "run:sync", "run:pipeline"];

// Each has its icon's name, its label, and the grants of which it needs one.
const SECTIONS: [string, string, string[]?][] = [
  ["overview", "Overview"],
  ["source", "Sources", ["view:run", "run:sync"]],
  ["sync", "Syncs", ["view:run", "run:sync"]],
  ["pipeline", "Pipelines", ["view:run", "run:pipeline"]],
  ["export", "Exports", ["view:run", "run:sync"]],
  ["run", "Runs", SEES_RUNS],
  ["dataset", "Datasets", ["view:dataset"]],
  ["sql", "SQL", ["view:dataset"]],
  ["projection", "Objects", ["view:object"]],
  ["connector", "Connections", ["manage:connector"]],
  ["webhook", "Webhooks", ["view:run"]],
];

export function Sidebar() {
  const { caller } = useProject();
  const current = useAddress().pathname.split("/")[1];
  const offered = SECTIONS.filter(
    ([, , grants]) => grants?.some((g) => caller.grants.includes(g)) ?? true,
  );
  return (
    <header class="sidebar">
      <a class="brand" href="/">
        <img src="/icon.svg" alt="" />
        <strong>Tarn</strong>
        <span>{caller.project}</span>
      </a>
      <button class="find" onClick={() => openFinder()}>
        Go to… <kbd>/</kbd>
      </button>
      <nav aria-label="Sections">
        {offered.map(([icon, label]) => {
          const section = icon === "overview" ? "" : label.toLowerCase();
          return (
            <a href={`/${section}`} aria-current={section === current && "page"}>
              <Icon name={icon} />
              {label}
            </a>
          );
        })}
      </nav>
      <footer>
        <span title="The token's role">{caller.role}</span>
        <button
          class="quiet"
          aria-label="Switch the theme"
          title="Switch the theme"
          onClick={() => switchTheme()}
        >
          <Icon name="theme" />
        </button>
        <button class="quiet" aria-label="Sign out" title="Sign out" onClick={() => signOut()}>
          <Icon name="leave" />
        </button>
      </footer>
    </header>
  );
}

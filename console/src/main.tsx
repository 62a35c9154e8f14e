import { render } from "preact";
import { App } from "./components/App";
import { followLinks } from "./lib/router";
import { signInFromLink } from "./lib/session";
import { applyTheme } from "./lib/theme";

import "./styles.css";

signInFromLink();
addEventListener("hashchange", () => signInFromLink());
followLinks();
applyTheme();
render(<App />, document.body);

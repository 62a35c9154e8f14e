import { useSession } from "../lib/session";
import { SignInPage } from "../pages/SignInPage";
import { Shell } from "./Shell";

export function App() {
  const { token, wasRefused } = useSession();
  return token ? <Shell key={token} /> : <SignInPage wasRefused={wasRefused} />;
}

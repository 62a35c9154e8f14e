// The token is sent in a header and never as a cookie, so no other site can have it sent.

import { createSignal } from "./signal";

const STORAGE_KEY = "tarn.token";
const session = createSignal({ token: localStorage.getItem(STORAGE_KEY), wasRefused: false });

export const useSession = () => session.use();
export const currentToken = () => session.get().token;

export function signIn(token: string) {
  localStorage.setItem(STORAGE_KEY, token);
  session.set({ token, wasRefused: false });
}

export function signOut(wasRefused = false) {
  // Another tab may have signed in since.
  if (localStorage.getItem(STORAGE_KEY) === currentToken()) localStorage.removeItem(STORAGE_KEY);
  session.set({ token: null, wasRefused });
}

export function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(token);
}

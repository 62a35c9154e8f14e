const STORAGE_KEY = "tarn.theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORAGE_KEY) ?? "system";
}

export function switchTheme() {
  const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  if (isDark === systemIsDark) localStorage.setItem(STORAGE_KEY, isDark ? "light" : "dark");
  else localStorage.removeItem(STORAGE_KEY);
  applyTheme();
}

const PATHS: Record<string, string> = {
  overview: "M2 2h5v5H2zM9 2h5v5H9zM2 9h5v5H2zM9 9h5v5H9z",
  source: "M3 4c0-2.6 10-2.6 10 0s-10 2.6-10 0v8c0 2.6 10 2.6 10 0V4M3 8c0 2.6 10 2.6 10 0",
  sync: "M2 5h11l-3-3M14 11H3l3 3",
  export: "M8 10V2L5 5M8 2l3 3M2.5 9v5h11V9",
  pipeline: "M2 2h4v4H2zM10 10h4v4h-4zM6 4h6v6M4 6v6h6",
  step: "M3 3l5 5-5 5M8 3l5 5-5 5",
  run: "M4 2.5v11L13 8z",
  dataset: "M2 3h12v10H2zM2 6.5h12M6.5 6.5V13",
  sql: "M3 4l4 4-4 4M9 12h4",
  webhook: "M9 1.5 3.5 9H8l-1 5.5L12.5 7H8z",
  connector: "M6 1.5V5M10 1.5V5M4 5h8v2a4 4 0 0 1-8 0zM8 11v3.5",
  projection: "M8 1.5 14 5v6l-6 3.5L2 11V5zM2 5l6 3 6-3M8 8v6.5",
  history: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 4.5V8l2.5 1.5",
  theme: "M13.5 9.5a6 6 0 1 1-7-7 5 5 0 0 0 7 7z",
  leave: "M6 2H3v12h3M7 8h7l-3-3M14 8l-3 3",
};

export function Icon({ name }: { name: string }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface Props {
  base: string;
  current: string;
  tabs: Record<string, string>;
}

export function Tabs({ base, current, tabs }: Props) {
  return (
    <nav class="tabs" aria-label="Views">
      {Object.entries(tabs).map(([tab, label]) => (
        <a href={tab ? `${base}/${tab}` : base} aria-current={tab === current && "page"}>
          {label}
        </a>
      ))}
    </nav>
  );
}

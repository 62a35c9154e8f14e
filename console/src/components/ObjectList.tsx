import { type ObjectType, type ProjectedObject } from "../lib/types";
import { List, type ListColumn } from "./List";
import { ObjectLinks } from "./ObjectLinks";
import { Pages } from "./Pages";
import { Value } from "./Value";

type ObjectColumn = ListColumn<ProjectedObject>;

export function ObjectList({ type, path }: { type: ObjectType; path: string }) {
  const columns: ObjectColumn[] = [
    ["Id", ({ id }) => <ObjectLinks type={type.type} ids={[id]} />],
    ...type.properties.map(
      (name): ObjectColumn => [name, (each) => <Value of={each.properties[name]} />],
    ),
    ...Object.entries(type.links).map(
      ([name, to]): ObjectColumn => [
        name,
        (each) => <ObjectLinks type={to} ids={each.links[name] ?? []} />,
      ],
    ),
    ...type.telemetry.map(
      (name): ObjectColumn => [name, (each) => <Value of={each.telemetry[name]?.value} />],
    ),
    ["", () => null, "wide"],
  ];
  return (
    <Pages<ProjectedObject> path={path}>
      {(objects) => <List items={objects} columns={columns} empty="None has been projected yet." />}
    </Pages>
  );
}

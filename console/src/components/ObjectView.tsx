import { getJson, url } from "../lib/api";
import { useResource } from "../lib/resource";
import { type ObjectType, type ProjectedObject } from "../lib/types";
import { Card } from "./Card";
import { Empty } from "./Empty";
import { Facts } from "./Facts";
import { List } from "./List";
import { Loaded } from "./Loaded";
import { ObjectLinks } from "./ObjectLinks";
import { Telemetry } from "./Telemetry";
import { Value } from "./Value";

export function ObjectView({ type, id }: { type: ObjectType; id: string }) {
  const path = url`/api/objects/${type.type}/${id}`;
  return (
    <Loaded from={useResource(path, getJson<ProjectedObject>)}>
      {({ properties, links, telemetry }) => (
        <>
          <Facts
            of={Object.fromEntries(
              type.properties.map((name) => [name, <Value of={properties[name]} />]),
            )}
          />
          <Card title="Links">
            <List
              items={Object.entries(type.links)}
              empty="This type has no links."
              columns={[
                ["Link", ([name]) => name],
                ["To", ([, to]) => to],
                [
                  "Objects",
                  ([name, to]) => <ObjectLinks type={to} ids={links[name] ?? []} />,
                  "wide",
                ],
              ]}
            />
          </Card>
          {Object.entries(telemetry).map(([name, latest]) =>
            latest ? (
              <Telemetry name={name} path={path + url`/telemetry/${name}`} latest={latest} />
            ) : (
              <Card title={name}>
                <Empty>It has no point yet.</Empty>
              </Card>
            ),
          )}
        </>
      )}
    </Loaded>
  );
}

import { Card } from "../components/Card";
import { Icon } from "../components/Icon";
import { List } from "../components/List";
import { Loaded } from "../components/Loaded";
import { Page } from "../components/Page";
import { getAll, url } from "../lib/api";
import { useResource } from "../lib/resource";
import { type ObjectType } from "../lib/types";

export const useObjectTypes = () => useResource("/api/objects", getAll<ObjectType>);

export function ObjectTypesPage() {
  return (
    <Page title="Objects">
      <Card>
        <Loaded from={useObjectTypes()}>
          {(types) => (
            <List
              items={types}
              empty="No projection defines objects that this token may see."
              columns={[
                [
                  "Type",
                  ({ type }) => (
                    <a class="name" href={url`/objects/${type}`}>
                      <Icon name="projection" />
                      {type}
                    </a>
                  ),
                ],
                ["Properties", ({ properties }) => properties.join(", ") || "–"],
                [
                  "Links",
                  ({ links }) =>
                    Object.entries(links)
                      .map(([name, to]) => `${name} → ${to}`)
                      .join(", ") || "–",
                ],
                ["Telemetry", ({ telemetry }) => telemetry.join(", ") || "–", "wide"],
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

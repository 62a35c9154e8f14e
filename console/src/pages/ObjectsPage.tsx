import { Card } from "../components/Card";
import { Empty } from "../components/Empty";
import { Loaded } from "../components/Loaded";
import { ObjectList } from "../components/ObjectList";
import { ObjectView } from "../components/ObjectView";
import { Page } from "../components/Page";
import { url } from "../lib/api";
import { useParameter } from "../lib/router";
import { useObjectTypes } from "./ObjectTypesPage";

/** The objects of a type, or the one that the URL's `id` names. */
export function ObjectsPage({ type }: { type: string }) {
  const [id] = useParameter("id");
  const types = useObjectTypes();
  return (
    <Page
      title={id ? `${type} ${id}` : type}
      section="objects"
      actions={
        id && (
          <a class="button" href={url`/objects/${type}`}>
            All of this type
          </a>
        )
      }
    >
      <Loaded from={types}>
        {(all) => {
          const found = all.find((each) => each.type === type);
          if (!found) return <Empty>There is no such type of object.</Empty>;
          if (id) return <ObjectView key={id} type={found} id={id} />;
          return (
            <Card>
              <ObjectList type={found} path={url`/api/objects/${type}`} />
            </Card>
          );
        }}
      </Loaded>
    </Page>
  );
}

import { formatInstant, plural } from "../lib/format";
import { plainText } from "../lib/json";
import { type Point } from "../lib/types";
import { List } from "./List";
import { Value } from "./Value";

const share = (value: number, least: number, most: number) =>
  most > least ? (100 * (value - least)) / (most - least) : 50;

export function Plot({ points }: { points: Point[] }) {
  const numbers = points
    .map(({ at, value }) => ({ x: Date.parse(at), y: Number(plainText(value) || NaN), value }))
    .filter(({ y }) => Number.isFinite(y));
  const [first, last] = [numbers[0], numbers.at(-1)];
  if (!first || !last) {
    return (
      <List
        items={points.slice(-20).reverse()}
        empty="No point is in this period."
        columns={[
          ["At", (point) => formatInstant(point.at)],
          ["Latest values", (point) => <Value of={point.value} />, "wide"],
        ]}
      />
    );
  }
  const low = numbers.reduce((a, b) => (b.y < a.y ? b : a));
  const high = numbers.reduce((a, b) => (b.y > a.y ? b : a));
  const places = numbers.map(
    ({ x, y }) => `${share(x, first.x, last.x)} ${100 - share(y, low.y, high.y)}`,
  );
  return (
    <div class="plot">
      <div>
        <Value of={high.value} />
        <Value of={low.value} />
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={`A plot of ${plural(numbers.length, "point")}`}
      >
        <path d={`M${places.join("L")}`} />
        <path class="latest" d={`M${places.at(-1)}h0`} />
      </svg>
      <div class="axis">
        <span>{formatInstant(first.x)}</span>
        <span>{formatInstant(last.x)}</span>
      </div>
    </div>
  );
}

// Usage: postgres.js URL. Prints what npm's client sees of Tarn's PostgreSQL endpoint.
const { Client } = require("pg");

async function main() {
  const client = new Client({ connectionString: process.argv[2] });
  await client.connect();
  const rows = async (text, ...values) =>
    (await client.query({ text, values, rowMode: "array" })).rows;
  const seen = {
    tables: await rows(
      "select table_name from information_schema.tables where table_schema = $1",
      "shop",
    ),
    rows: await rows(
      "select * from shop.kinds where id = any($1) and day = $2 and seen > $3 and raw = $4",
      ["9007199254740993"],
      "2026-01-31",
      new Date(0),
      Buffer.from([0, 255, 92]),
    ),
  };
  console.log(JSON.stringify(seen));
  await client.end();
}

main();

// Reads a stand-in through Airtable's own client, and prints what it saw.
const Airtable = require("airtable");

const [endpointUrl, apiKey, base, table] = process.argv.slice(2);
const open = (key) => new Airtable({ endpointUrl, apiKey: key }).base(base)(table);
const cells = async (options) => (await open(apiKey).select(options).all()).map((r) => r.fields);
const failure = (call) => call.catch((error) => [error.statusCode, error.error]);

async function main() {
  return {
    byName: await cells({}),
    byId: await cells({ pageSize: 100, returnFieldsByFieldId: true }),
    tooMany: await failure(open(apiKey).select({ pageSize: 101 }).all()),
    revoked: await failure(open("wrong").select().all()),
  };
}

main().then((seen) => console.log(JSON.stringify(seen)));

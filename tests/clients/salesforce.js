// Reads a stand-in through jsforce, and prints what it saw.
const { Connection } = require("jsforce");

const [address, clientSecret, start, end] = process.argv.slice(2);
const failure = (call) => Promise.resolve(call).catch((error) => error.errorCode);

async function main() {
  const settings = { loginUrl: address, instanceUrl: address, version: "62.0" };
  const oauth2 = { loginUrl: address, clientId: "tarn", clientSecret };
  const org = new Connection({ ...settings, oauth2 });
  await org.authorize({ grant_type: "client_credentials" });
  const names = async (soql, scanAll) =>
    (await org.query(soql, { autoFetch: true, scanAll })).records.map((row) => row.Name);
  const log = await org.sobject("Account").deleted(start, end);
  return {
    objects: (await org.describeGlobal()).sobjects.map((each) => each.name),
    fields: (await org.describe("Account")).fields.map((each) => each.name),
    live: await names("SELECT Name FROM Account ORDER BY Id", false),
    all: await names(`SELECT Name FROM Account WHERE SystemModstamp >= ${start} ORDER BY Id`, true),
    deleted: log.deletedRecords.map((each) => each.id),
    quota: org.limitInfo.apiUsage.limit,
    malformed: await failure(org.query("SELECT FROM")),
    expired: await failure(org.queryMore("0r8none-2")),
    revoked: await failure(new Connection({ ...settings, accessToken: "wrong" }).describeGlobal()),
  };
}

main().then((seen) => console.log(JSON.stringify(seen)));

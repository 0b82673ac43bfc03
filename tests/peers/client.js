// Trains and predicts from protos/ alone: node client.js PROTOS_FOLDER ADDRESS
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");
const { promisify } = require("node:util");

const [protos, address] = process.argv.slice(2);
const options = { includeDirs: [protos], enums: String, longs: Number };
const { flash } = grpc.loadPackageDefinition(loader.loadSync("flash/v1/flash.proto", options));
const client = new flash.v1.Flash(address, grpc.credentials.createInsecure());
const call = (method, request) => promisify(client[method]).call(client, request);

async function main() {
  const area = Array.from({ length: 200 }, (_, row) => 20 + row);
  const town = area.map((_, row) => (row % 2 ? "north" : "south"));
  const price = area.map((size, row) => 3 * size + (row % 2 ? 100 : 0));
  const columns = [
    { name: "area", numbers: area },
    { name: "town", texts: town },
    { name: "price", numbers: price },
  ];
  const { promise, resolve, reject } = Promise.withResolvers();
  const upload = client.UploadDataset((error, done) => (error ? reject(error) : resolve(done)));
  upload.end({ batch: { columns }, temporary: true, last: true });
  const dataset = await promise;

  const training = { target: "price", maxInstances: 2 };
  const { name } = await call("StartJob", { name: "node", dataset: dataset.name, options: training });
  const { state } = await call("WaitJob", { name });

  const rows = [
    { name: "area", numbers: [50, 100] },
    { name: "town", texts: ["north", "south"] },
  ];
  const { predictions } = await call("Predict", { name, table: { columns: rows } });
  console.log(JSON.stringify({ state, predictions }));
}

main().finally(() => client.close());

// Asks the bot one question as Element's engine does, sharing keys only with cross-signed devices.
// It prints "ready", waits for a line on standard input, asks, and prints the answer as JSON.
import { once } from "node:events";

// Node 20 lacks this, and the SDK needs it.
Promise.withResolvers ??= function () {
  const made = {};
  made.promise = new Promise((resolve, reject) => Object.assign(made, { resolve, reject }));
  return made;
};
const print = console.log;
for (const level of ["log", "debug", "info", "trace"]) console[level] = () => {};

const sdk = await import("matrix-js-sdk");
const { EventShieldColour, OnlySignedDevicesIsolationMode } = await import("matrix-js-sdk/lib/crypto-api/index.js");
const { login, room, bot, question } = JSON.parse(process.argv[2]);

const client = sdk.createClient(login);
await client.initRustCrypto({ useIndexedDB: false });
const crypto = client.getCrypto();
crypto.setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
const synced = once(client, sdk.ClientEvent.Sync);
await client.startClient();
await synced;
await crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (request) => request(null) });
print("ready");
await once(process.stdin, "data");

const pause = () => new Promise((resolve) => setTimeout(resolve, 100));
const { event_id: asked } = await client.sendTextMessage(room, question);
const isAnswer = (event) =>
  event.getSender() === bot &&
  event.getWireContent()["m.relates_to"]?.["m.in_reply_to"]?.event_id === asked &&
  event.getContent().msgtype === "m.notice";
let answer;
while (!(answer = client.getRoom(room).getLiveTimeline().getEvents().find(isAnswer))) await pause();
const { shieldColour } = await crypto.getEncryptionInfoForEvent(answer);
const shield = EventShieldColour[shieldColour];
print(JSON.stringify({ type: answer.getWireType(), body: answer.getContent().body, shield }));
process.exit(0);

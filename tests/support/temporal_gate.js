// The development server has neither TLS nor log-in, so this stands before it and demands a certificate and a key.
// Run in the folder of the certificates: node temporal_gate.js SERVER_PORT KEY. It prints its own port.

const { readFileSync } = require("node:fs");
const http2 = require("node:http2");

const [port, key] = process.argv.slice(2);
const tls = { key: readFileSync("peer.key"), cert: readFileSync("peer.pem"), ca: readFileSync("ca.pem") };
const behind = http2.connect(`http://127.0.0.1:${port}`);
const gate = http2.createSecureServer({ ...tls, requestCert: true });

gate.on("stream", (front, headers) => {
  front.on("error", () => {});
  if (headers.authorization !== `Bearer ${key}`) {
    const refusal = { "content-type": "application/grpc", "grpc-status": 7, "grpc-message": "Request unauthorized." };
    return front.respond(refusal, { endStream: true });
  }
  const back = behind.request({ ...headers, ":scheme": "http" }).on("error", () => {});
  let trailers = {};
  back.on("trailers", (given) => (trailers = given));
  back.on("response", (answer) => {
    if (front.destroyed) return;
    const endStream = "grpc-status" in answer;
    front.respond(answer, { endStream, waitForTrailers: !endStream });
    if (!endStream) back.pipe(front);
  });
  front.on("wantTrailers", () => front.sendTrailers(trailers));
  front.on("close", () => back.close(http2.constants.NGHTTP2_CANCEL));
  front.pipe(back);
});
gate.listen(0, "127.0.0.1", () => console.log(gate.address().port));
